#include "lib/async/fiber_stack.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "lib/alloc.h"

/* Only the pages that are touched use memory. Even so, keep large buffers on the heap. */
#define STACK_SIZE KIB(512)
#define GUARD_SIZE KIB(64)
#define MAX_SPARE_STACKS 32

/* AddressSanitizer must be notified of each stack and each switch. Without it these are NULL. */
__attribute__((weak)) void __lsan_register_root_region(const void *, size_t);
__attribute__((weak)) void __lsan_unregister_root_region(const void *, size_t);
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **, const void *, size_t);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *, const void **, size_t *);

struct stack {
    ucontext_t context;
    void (*entry)(void);
    char *mapping;
    struct stack *next_spare;
};

static ucontext_t loop_context;
static const void *loop_bottom;
static size_t loop_size;
static struct stack *entered, *spares;
static size_t spare_count;

/* `frames` saves the sanitizer's state for the stack being left. It is NULL on the final exit. */
static void before_switch(void **frames, const void *bottom, size_t size)
{
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(frames, bottom, size);
}

static void after_switch(void *frames, const void **old_bottom, size_t *old_size)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(frames, old_bottom, old_size);
}

static void stack_main(void)
{
    after_switch(NULL, &loop_bottom, &loop_size);
    entered->entry();
    before_switch(NULL, loop_bottom, loop_size);
}

static struct stack *stack_map(void)
{
    struct stack *stack = NEW(struct stack);
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);

    if (mapping == MAP_FAILED || mprotect(mapping, GUARD_SIZE, PROT_NONE) < 0)
        mapping = NULL;
    stack->mapping = check_allocation(mapping);
    return stack;
}

struct stack *stack_new(void (*entry)(void))
{
    struct stack *volatile stack = spares ?: stack_map();

    if (spares) {
        spares = stack->next_spare;
        spare_count--;
    }
    if (__lsan_register_root_region)
        __lsan_register_root_region(stack->mapping + GUARD_SIZE, STACK_SIZE);
    stack->entry = entry;
    getcontext(&stack->context);
    stack->context.uc_stack =
        (stack_t){.ss_sp = stack->mapping + GUARD_SIZE, .ss_size = STACK_SIZE};
    stack->context.uc_link = &loop_context;
    makecontext(&stack->context, stack_main, 0);
    return stack;
}

void stack_free(struct stack *stack)
{
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(stack->mapping + GUARD_SIZE, STACK_SIZE);
    if (spare_count < MAX_SPARE_STACKS) {
        stack->next_spare = spares;
        spares = stack;
        spare_count++;
        return;
    }
    munmap(stack->mapping, GUARD_SIZE + STACK_SIZE);
    free(stack);
}

void stack_enter(struct stack *stack)
{
    void *frames = NULL;

    entered = stack;
    before_switch(&frames, stack->mapping + GUARD_SIZE, STACK_SIZE);
    swapcontext(&loop_context, &stack->context);
    after_switch(frames, NULL, NULL);
}

void stack_leave(struct stack *stack)
{
    void *frames = NULL;

    before_switch(&frames, loop_bottom, loop_size);
    swapcontext(&stack->context, &loop_context);
    after_switch(frames, NULL, NULL);
}
