/* The stacks that fibers run on, and switching between them and the event loop's stack. */
#pragma once

struct stack;

/* The first stack_enter calls `entry`. When that returns, control goes back to the loop. */
struct stack *stack_new(void (*entry)(void));
void stack_free(struct stack *stack);
/* Switches from the loop to the stack, and returns when the stack is left. */
void stack_enter(struct stack *stack);
/* Switches from the stack to the loop, and returns when the stack is entered again. */
void stack_leave(struct stack *stack);
