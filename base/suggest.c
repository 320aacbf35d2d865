#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 48 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, changes and swaps of neighbours count one each.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int best = i + j;
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
                best = MIN(best, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    size_t typed = strlen(suggestion->typed);
    size_t length = strlen(candidate);
    if (typed > LONGEST_NAME || length > LONGEST_NAME) {
        return;
    }
    int distance = edit_distance(suggestion->typed, (int)typed, candidate, (int)length);
    bool contained =
        MIN(typed, length) >= 4 && (strstr(candidate, suggestion->typed) || strstr(suggestion->typed, candidate));
    bool close = distance <= (int)(MAX(typed, length) + 2) / 3 && distance < (int)MAX(typed, length);
    if ((close || contained) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

Phrase suggestion_text(const Suggestion *suggestion) {
    return suggestion->best ? phrase("; did you mean '%s'?", suggestion->best) : (Phrase){""};
}
