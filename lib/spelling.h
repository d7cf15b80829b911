/* Guesses which word a user meant to type. */
#pragma once

/*
 * Returns the choice that is closest to `word`, or NULL if none is close. `choices` ends with NULL.
 * A choice is close if it differs by a few letters, or starts with the word.
 */
const char *spelling_suggest(const char *word, const char *const *choices);
