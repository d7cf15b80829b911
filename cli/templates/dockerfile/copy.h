/* Translates COPY and ADD. */
#pragma once

#include "cli/templates/dockerfile/stage.h"

int copy_translate(struct stage *stage, struct error *err) MUST_CHECK;
