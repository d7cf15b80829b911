/* The stacks that fibers run on, and the switch between one and the loop's own. */
#pragma once

struct stack;

/* The first stack_enter calls `entry`, whose return leaves the stack for the last time. */
struct stack *stack_new(void (*entry)(void));
void stack_free(struct stack *stack);
/* From the loop: returns when the stack is left. */
void stack_enter(struct stack *stack);
/* From the stack: returns when it is entered again. */
void stack_leave(struct stack *stack);
