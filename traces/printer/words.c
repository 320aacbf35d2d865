#include "traces/printer/words.h"

Phrase exact_time(Time time) {
    static const struct {
        const char *name;
        Time factor;
        int decimals;
    } units[] = {{"s", SECOND, 9}, {"ms", MILLISECOND, 6}, {"us", MICROSECOND, 3}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (time >= units[i].factor) {
            long long fraction = time % units[i].factor;
            int decimals = units[i].decimals;
            for (; decimals && fraction % 10 == 0; decimals--) {
                fraction /= 10;
            }
            return phrase("%lld%s%.*lld%s", (long long)(time / units[i].factor), decimals ? "." : "", decimals,
                          fraction, units[i].name);
        }
    }
    return phrase("%lldns", (long long)time);
}

Phrase exact_size(int64_t bytes) {
    return without_spaces(format_size(bytes));
}

void add_quoted(Text *text, const char *untrusted) {
    Text escaped = {0};
    for (const char *at = untrusted; *at; at++) {
        text_add_bytes(&escaped, "\\", *at == '"' || *at == '\\');
        text_add_bytes(&escaped, at, 1);
    }
    text_add(text, "\"");
    text_add_printable(text, text_string(&escaped));
    text_add(text, "\"");
    vec_free(&escaped);
}

void add_rank_list(Text *text, const int *ranks, size_t count) {
    enum { RUNS_OF_A_LINE = 16 };
    text_add(text, "[");
    for (size_t first = 0, runs = 0; first < count; runs++) {
        size_t end = first + 1;
        while (end < count && ranks[end] == ranks[end - 1] + 1) {
            end++;
        }
        end = end - first > 2 ? end : first + 1;
        const char *space = runs % RUNS_OF_A_LINE ? ", " : ",\n  ";
        text_add(text, "%s%d", runs ? space : "", ranks[first]);
        if (end - first > 1) {
            text_add(text, "..%d", ranks[end - 1]);
        }
        first = end;
    }
    text_add(text, "]");
}

int steps_around(int rank, int peer, int world) {
    int ahead = (peer - rank + world) % world;
    return ahead - (2 * ahead > world ? world : 0);
}

Phrase peer_around(int rank, int peer, int world) {
    int steps = steps_around(rank, peer, world);
    return phrase("((rank %c %d) %% world)", steps < 0 ? '-' : '+', abs(steps));
}

static size_t place_among(const Ranks *among, int rank) {
    const int *found = bsearch(&rank, among->items, among->count, sizeof rank, compare_ints);
    return (size_t)(found - among->items);
}

static bool add_remainder_condition(Text *text, const Ranks *ranks, const Ranks *among) {
    int stride = ranks->count > 2 ? ranks->items[1] - ranks->items[0] : 1;
    int remainder = ranks->items[0] % stride;
    bool holds = stride > 1;
    for (size_t i = 0, found = 0; holds && i < among->count; i++) {
        bool included = found < ranks->count && ranks->items[found] == among->items[i];
        holds = included == (among->items[i] % stride == remainder);
        found += included;
    }
    if (holds) {
        text_add(text, "rank %% %d == %d", stride, remainder);
    }
    return holds;
}

static void add_run_condition(Text *text, int first, int last, const Ranks *among) {
    if (first == last) {
        text_add(text, "rank == %d", first);
    } else if (first == among->items[0]) {
        text_add(text, "rank <= %d", last);
    } else if (last == vec_last(among)) {
        text_add(text, "rank >= %d", first);
    } else {
        text_add(text, "%d <= rank <= %d", first, last);
    }
}

size_t add_rank_condition(Text *text, const Ranks *ranks, size_t first, const Ranks *among) {
    if (!first && ranks->count > 1 && ranks->count + 1 == among->count) {
        size_t gap = 0;
        while (gap < ranks->count && ranks->items[gap] == among->items[gap]) {
            gap++;
        }
        text_add(text, "rank != %d", among->items[gap]);
        return ranks->count;
    }
    if (!first && add_remainder_condition(text, ranks, among)) {
        return ranks->count;
    }
    for (int runs = 0; runs < RUNS_OF_A_CONDITION && first < ranks->count; runs++) {
        const int *neighbours = among->items + place_among(among, ranks->items[first]);
        size_t length = 1;
        while (first + length < ranks->count && ranks->items[first + length] == neighbours[length]) {
            length++;
        }
        text_add(text, "%s", runs ? " or " : "");
        add_run_condition(text, ranks->items[first], ranks->items[first + length - 1], among);
        first += length;
    }
    return first;
}

void add_reduce_op_and_label(Text *line, const Operation *operation) {
    if (operation->reduce != REDUCE_SUM) {
        text_add(line, " op=%s", reduce_op_name(operation->reduce));
    }
    if (operation->label) {
        text_add(line, " label=");
        add_quoted(line, operation->label);
    }
}
