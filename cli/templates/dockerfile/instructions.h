/* Gives each instruction of a stage its meaning. */
#pragma once

#include "cli/templates/dockerfile/stage.h"

/* Translates the stage's current instruction, which is not FROM. */
int instruction_translate(struct stage *stage, struct error *err) MUST_CHECK;
