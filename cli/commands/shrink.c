#include "analysis/shrink/shrink.h"

#include <string.h>

#include "base/output_file.h"
#include "cli/conversion.h"
#include "cli/json/writer.h"

static void add_origins(Text *text, const Shrunk *shrunk) {
    enum { SHOWN = 8 };
    const Ranks *origins = &shrunk->origins;
    if ((size_t)vec_last(origins) + 1 == origins->count) {
        text_add(text, "The ranks keep their numbers%s.", shrunk->resized ? ", in a smaller world" : "");
    } else if (origins->count > SHOWN) {
        text_add(text, "In order, the ranks were %s.", ranks_list(origins).text);
    } else {
        for (size_t rank = 0; rank < origins->count; rank++) {
            text_add(text, rank ? ", %zu was %d" : "Rank %zu was rank %d", rank, origins->items[rank]);
        }
        text_add(text, ".");
    }
}

static Phrase kept_of(int kept, int all, const char *what) {
    const char *plural = MAX(kept, all) == 1 ? "" : "s";
    return kept < all ? phrase("%d of %d %s%s", kept, all, what, plural) : phrase("%d %s%s", kept, what, plural);
}

// Sentences, each on a line that starts with `lead`.
static void add_summary(Text *text, const Shrunk *shrunk, const char *lead) {
    text_add(text, "%sThe verdict is still %s [%s], with %s and %s", lead, verdict_name(shrunk->verdict),
             finding_kind_name(shrunk->kind), kept_of(shrunk->after.ranks, shrunk->before.ranks, "rank").text,
             kept_of(shrunk->after.statements, shrunk->before.statements, "statement").text);
    text_add(text, "%s.\n%s", shrunk->before.loops && !shrunk->after.loops ? ", and no loop" : "", lead);
    add_origins(text, shrunk);
    text_add(text, "\n");
    if (shrunk->cut_short) {
        text_add(text, "%sThe work ran out, so less may do; --budget allows more.\n", lead);
    }
}

static void put_size(yajl_gen json, ScheduleSize extent) {
    yajl_gen_map_open(json);
    yajl_gen_integer(key(json, "world"), extent.ranks);
    yajl_gen_integer(key(json, "statements"), extent.statements);
    yajl_gen_integer(key(json, "loops"), extent.loops);
    yajl_gen_map_close(json);
}

static void print_json(const Conversion *conversion, const Shrunk *shrunk) {
    yajl_gen json = json_begin(stdout);
    put_string(key(json, "output"), conversion->output);
    put_string(key(json, "verdict"), verdict_name(shrunk->verdict));
    put_string(key(json, "kind"), finding_kind_name(shrunk->kind));
    put_size(key(json, "before"), shrunk->before);
    put_size(key(json, "after"), shrunk->after);
    put_ranks(key(json, "original_ranks"), &shrunk->origins);
    yajl_gen_bool(key(json, "complete"), !shrunk->cut_short);
    json_end(json, stdout);
}

static void print_summary(const Conversion *conversion, const Shrunk *shrunk, const Screen *messages) {
    Screen screen = summary_screen(conversion, messages);
    Text summary = {0};
    text_add(&summary, "Wrote %s\n", conversion->output);
    add_summary(&summary, shrunk, "");
    for (char *rest = summary.items, *line; (line = strsep(&rest, "\n")) && rest;) {
        screen_wrap(&screen, STYLE_PLAIN, 0, line);
    }
    vec_free(&summary);
}

static int shrink(const Options *options, Screen *messages, Error *error) {
    Conversion conversion;
    Shrunk shrunk = {0};
    Text file = {0};
    ProgressLine progress = progress_on(stderr);
    CheckRequest request = {.seed = options->seed, .budget = options->budget, .progress = &progress};
    bool sound =
        convert_input(options, false, &conversion, messages, error) &&
        shrink_schedule(conversion.name, text_string(&conversion.text), conversion.is_written, request, &shrunk, error);
    if (sound) {
        add_summary(&file, &shrunk, "# ");
        text_add(&file, "%s", text_string(&shrunk.text));
        sound = output_file_write(conversion.output, &file, error);
    }
    if (sound && option_value(options, &FLAG_JSON)) {
        print_json(&conversion, &shrunk);
    } else if (sound && option_value(options, &FLAG_OUTPUT)) {
        print_summary(&conversion, &shrunk, messages);
    }
    vec_free(&file);
    shrunk_free(&shrunk);
    conversion_free(&conversion);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command SHRINK_COMMAND = {
    .name = "shrink",
    .arguments = "INPUT [-o FILE] [FLAGS]",
    .summary = "the smallest schedule that fails in the same way",
    .description =
        "Writes the fewest ranks, rounds and statements that give the same verdict, and the same kind of finding\n"
        "at the same lines. It takes whatever 'check' does, but logs. Without -o, the schedule goes to standard "
        "output.\n",
    .flags = (const Flag *const[]){&FLAG_OUTPUT, &FLAG_SET, &FLAG_CLUSTER, &FLAG_BUDGET, &FLAG_SEED, &FLAG_JSON, NULL},
    .examples = "  lockstep shrink examples/dumps\n"
                "  lockstep shrink examples/exchange.sched --set size=1GiB\n",
    .run = shrink,
};
