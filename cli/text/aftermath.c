// Who blocks where after an injected fault, and whose watchdog fires first.
#include "cli/text/result.h"
#include "models/faults.h"

enum { INDENT = 2 };

static bool has_struck_rank(const Schedule *schedule, const Ranks *ranks) {
    vec_each (rank, ranks) {
        for (int i = 0; i < schedule->fault_count; i++) {
            if (fault_strikes(&schedule->faults[i], *rank)) {
                return true;
            }
        }
    }
    return false;
}

static void describe_watchdogs(const Schedule *schedule, const Aftermath *aftermath, Text *text) {
    // PyTorch's watchdog looks at its operations this often.
    const Time poll = 100 * MILLISECOND;
    const Ranks *first = &aftermath->first;
    if (!first->count) {
        text_add(text, "No watchdog is running: it does not watch the making of a communicator or a connection.");
        return;
    }
    text_add(text, "The watchdog fires first on %s, %s into the run%s.", ranks_phrase(first).text,
             format_time(aftermath->first_at).text,
             has_struck_rank(schedule, first) ? "" : ", and not where the fault is");
    if (aftermath->next_at != NONE) {
        Time gap = aftermath->next_at - aftermath->first_at;
        text_add(text, " The next follows %s later%s.", format_time(gap).text,
                 gap < poll ? ", so in a real job either can be the first to complain" : "");
    }
}

void print_aftermath(Screen *screen, const Result *result) {
    const Aftermath *aftermath = result->report->aftermath;
    if (!aftermath) {
        return;
    }
    Text text = {0};
    describe_watchdogs(result->schedule, aftermath, &text);
    screen_end_line(screen);
    screen_wrap(screen, STYLE_BOLD, 0, "Who blocks where");
    print_rows(screen, aftermath->rows, aftermath->row_count, result->all);
    screen_wrap(screen, STYLE_PLAIN, INDENT, text.items);
    vec_free(&text);
}
