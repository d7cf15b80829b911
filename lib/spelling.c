#include "lib/spelling.h"

#include <string.h>
#include <sys/param.h>

#define MAX_WORD_LENGTH 40
#define LETTERS_PER_MISTAKE 3
#define MAX_MISTAKES 2

/* Counts the letters that must be added, removed, replaced or swapped with their neighbor. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t rows = strlen(from), columns = strlen(to);
    size_t cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = {0};

    if (rows > MAX_WORD_LENGTH || columns > MAX_WORD_LENGTH)
        return MAX(rows, columns);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;

            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (from[i - 1] != to[j - 1]));
            }
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *spelling_suggest(const char *word, const char *const *choices)
{
    size_t length = strlen(word);
    size_t allowed = MIN(MAX(length / LETTERS_PER_MISTAKE, 1), MAX_MISTAKES);
    size_t best = allowed + 1;
    const char *closest = NULL, *completion = NULL;

    for (; *choices; choices++) {
        size_t distance = edit_distance(word, *choices);

        if (distance < best) {
            best = distance;
            closest = *choices;
        }
        if (!completion && length > 1 && strncmp(*choices, word, length) == 0)
            completion = *choices;
    }
    return completion ?: closest;
}
