// Takes the times out of a folder's lines, and folds them again.
//
// Host time is what comes and goes between equal steps, so a statement that has a `cpu` before it anywhere gets one
// everywhere.
#include <string.h>

#include "traces/printer/folding.h"
#include "traces/printer/samples.h"

// Beyond this the samples would make the text too long.
enum { MOST_LINES = 1000 * 1000 };

typedef struct {
    const Folder *from;
    Folder to;
    bool surveying; // The first pass only fills `after_host`.
    Map after_host; // The `cpu` line that comes before another line, by the hash of that.
    Pieces pieces;
    Time host; // Since the last other statement.
    int host_line;
    Text line;
} Refolding;

// Writes the line without its time, which it gives; or NONE if it has none.
static Time take_time(const char *line, Text *rest) {
    const char *option = strstr(line, " time=");
    const char *start = starts_with(line, "cpu ") || starts_with(line, "compute ") ? strchr(line, ' ') + 1 : NULL;
    start = !start && option ? option + strlen(" time=") : start;
    int length = start ? (int)strcspn(start, " ") : 0;
    Time time = 0;
    rest->count = 0;
    if (!start || !parse_quantity(phrase("%.*s", length, start).text, UNIT_TIME, &time)) {
        text_add(rest, "%s", line);
        return NONE;
    }
    text_add(rest, "%.*s" TIME_TO_COME "%s", (int)(start - line), line, start + length);
    return time;
}

static void add_line(Refolding *state, const char *line, Time time, IntVec *items) {
    if (!state->surveying) {
        vec_push(items, folder_line(&state->to, line));
    }
    if (!state->surveying && time != NONE) {
        vec_push(&state->pieces, (Piece){.time = time, .ends_sample = true});
    }
}

static void add_host_time(Refolding *state, const char *following, IntVec *items) {
    uint64_t key = hash_bytes(following, strlen(following));
    if (state->host && state->surveying) {
        map_put(&state->after_host, key, state->host_line);
    }
    int line = map_get(&state->after_host, key);
    if (line != NONE) {
        add_line(state, state->to.nodes.items[line]->text, state->host, items);
    }
    state->host = 0;
}

static void refold(Refolding *state, Items from, bool in_batch, IntVec *items);

static void refold_block(Refolding *state, const LayoutNode *block, IntVec *items) {
    IntVec body = {0};
    bool is_batch = starts_with(block->text, "batch");
    add_host_time(state, block->text, items);
    refold(state, block->body, is_batch, &body);
    if (!is_batch) {
        add_host_time(state, "}", &body);
    }
    if (!state->surveying) {
        vec_push(items, folder_block(&state->to, block->text, &body));
    }
    vec_free(&body);
}

static void refold_line(Refolding *state, const char *line, bool in_batch, IntVec *items) {
    Time time = take_time(line, &state->line);
    if (starts_with(state->line.items, "cpu " TIME_TO_COME)) {
        state->host_line = folder_line(&state->to, state->line.items);
        state->host = time_add(state->host, time);
        return;
    }
    if (!in_batch) {
        add_host_time(state, state->line.items, items);
    }
    add_line(state, state->line.items, time, items);
}

static void refold(Refolding *state, Items from, bool in_batch, IntVec *items) {
    for (size_t i = 0; i < from.count; i++) {
        const LayoutNode *node = state->from->nodes.items[from.items[i]];
        if (!node->body.items) {
            refold_line(state, node->text, in_batch, items);
        } else if (node->rounds == 1) {
            refold_block(state, node, items);
        }
        for (int64_t round = 0; node->rounds > 1 && round < node->rounds; round++) {
            refold(state, node->body, in_batch, items);
        }
    }
}

static void refold_rank(Refolding *state, int rank, Items from) {
    IntVec items = {0};
    refold(state, from, false, &items);
    add_host_time(state, "", &items);
    if (!state->surveying) {
        folder_add_rank(&state->to, rank, &items);
    }
    vec_free(&items);
}

static double count_run(const Folder *folder, Items items) {
    double count = 0;
    for (size_t i = 0; i < items.count; i++) {
        const LayoutNode *node = folder->nodes.items[items.items[i]];
        count += node->body.items ? (double)node->rounds * count_run(folder, node->body) : 1;
    }
    return count;
}

void folder_print_means(Folder *folder, Text *text) {
    double lines = 0;
    vec_each (peers, &folder->peers) {
        lines += count_run(folder, peers->items) * (double)peers->ranks.count;
    }
    if (lines > MOST_LINES) {
        folder_print(folder, text);
        return;
    }
    Refolding state = {.from = folder, .surveying = true};
    Map peers_of = {0};
    folder_init(&state.to);
    vec_each (peers, &folder->peers) {
        refold_rank(&state, NONE, peers->items);
        vec_each (rank, &peers->ranks) {
            map_put(&peers_of, (uint64_t)*rank, (int)(peers - folder->peers.items));
        }
    }
    state.surveying = false;
    vec_each (rank, &folder->ranks) {
        refold_rank(&state, *rank, folder->peers.items[map_get(&peers_of, (uint64_t)*rank)].items);
    }
    print_with_samples(&state.to, &state.pieces, text);
    folder_free(&state.to);
    map_free(&peers_of);
    map_free(&state.after_host);
    vec_free(&state.pieces);
    vec_free(&state.line);
}
