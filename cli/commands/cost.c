#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/output_file.h"
#include "cli/cost_points.h"
#include "cli/input.h"
#include "cli/json/cost.h"
#include "cli/text/cost.h"
#include "models/clusters/file.h"
#include "models/costs/limits.h"

static const Flag FLAG_RANKS = {"--ranks", "N", "how many ranks take part", NULL};
static const Flag FLAG_NODES = {"--nodes", "N", "how many nodes they are spread over (default: as few as hold them)",
                                NULL};
static const Flag FLAG_CLUSTERS = {"--clusters", NULL, "list the built-in clusters", NULL};
static const Flag FLAG_DESCRIBE = {"--describe", NULL, "print the cluster as a cluster file", NULL};

static bool read_settings(const Options *options, Settings *settings, Screen *messages, Error *error) {
    Assignments assignments = input_settings(options);
    bool sound = true;
    vec_each (assignment, &assignments) {
        sound = sound &&
                (strcasecmp(assignment->key, "backend") == 0 ? settings_assign(settings, assignment, FROM_TEXT, error)
                                                             : settings_assign_cluster(settings, assignment, error));
    }
    vec_free(&assignments);
    warn_of_assumptions(&settings->cluster, messages);
    return sound;
}

// It also takes 8K, 128M and 1G, which are powers of two as in nccl-tests' flags.
static bool read_size(const char *text, size_t length, int64_t *bytes) {
    bool abbreviated = length && strchr("KMGkmg", text[length - 1]);
    Phrase size = abbreviated ? phrase("%.*s%ciB", (int)length - 1, text, toupper((unsigned char)text[length - 1]))
                              : phrase("%.*s", (int)length, text);
    return parse_quantity(size.text, UNIT_BYTES, bytes);
}

// SIZE, or LEAST..GREATEST by doubling.
static bool add_sizes(const char *text, Int64Vec *sizes, Error *error) {
    const char *dots = strstr(text, "..");
    const char *last = dots ? dots + 2 : text;
    int64_t least = 0;
    int64_t greatest = 0;
    if (!read_size(text, dots ? (size_t)(dots - text) : strlen(text), &least) ||
        !read_size(last, strlen(last), &greatest) || greatest < least) {
        return fail(error, NULL, "expected a size such as 25MiB, or a range such as 1KiB..1GiB, not '%s'", text);
    }
    for (int64_t bytes = least; bytes <= greatest; bytes = MAX(2 * bytes, 1)) {
        vec_push(sizes, bytes);
    }
    return true;
}

static bool read_placement(const Options *options, CostQuestion *question, Error *error) {
    Placement *placement = &question->placement;
    int64_t per_node = question->cluster->gpus_per_node;
    if (!option_count(options, &FLAG_RANKS, &placement->ranks, error) ||
        !option_count(options, &FLAG_NODES, &placement->nodes, error)) {
        return false;
    }
    if (!placement->ranks) {
        placement->ranks = is_message(question->kind) ? 2 : (int)MIN(placement->nodes * per_node, WORLD_LIMIT);
    }
    if (placement->ranks < 2) {
        return fail(error, FLAG_RANKS.name, "say how many ranks take part, from 2 up");
    }
    int fewest = (int)((placement->ranks + per_node - 1) / per_node);
    placement->nodes = placement->nodes ? placement->nodes : fewest;
    return (placement->nodes >= fewest && placement->nodes <= placement->ranks) ||
           fail(error, FLAG_NODES.name, "with gpus_per_node %d, %d ranks take from %d to %d nodes", (int)per_node,
                placement->ranks, fewest, placement->ranks);
}

static bool read_question(const Options *options, CostQuestion *question, Error *error) {
    const NameVec *arguments = &options->arguments;
    int kind = collective_named(arguments->items[0]);
    if (kind == NONE) {
        Suggestion suggestion = suggestion_for(arguments->items[0]);
        for (kind = 0; kind < OP_OTHER; kind++) {
            suggestion_offer(&suggestion, op_info(kind)->name);
        }
        return fail(error, NULL, "there is no operation '%s'%s", arguments->items[0],
                    suggestion_text(&suggestion).text);
    }
    question->kind = kind;
    if (arguments->count == 1 && kind != OP_BARRIER) {
        return fail(error, NULL, "give a size, as in 'lockstep cost %s 25MiB --ranks 16'", op_info(kind)->name);
    }
    bool sound = arguments->count > 1 || add_sizes("4", &question->sizes, error);
    for (size_t i = 1; i < arguments->count; i++) {
        sound = sound && add_sizes(arguments->items[i], &question->sizes, error);
    }
    return sound && read_placement(options, question, error);
}

static void warn_of_ignored_choice(const CostQuestion *question, Screen *messages) {
    const Cluster *cluster = question->cluster;
    if (lacks_algorithm(cluster, question->placement, question->kind)) {
        screen_warning(messages,
                       phrase("NCCL cannot run this with NCCL_ALGO=%s and NCCL_PROTO=%s, so a ring is assumed",
                              cluster_value(cluster, KEY_NCCL_ALGO).text, cluster_value(cluster, KEY_NCCL_PROTO).text)
                           .text);
    }
}

// As NCCL would, unless a setting says otherwise. It is easily forgotten there, so this tells of it.
static void follow_environment(Cluster *cluster, ClusterKey key, const char *variable, Screen *messages) {
    const char *value = getenv(variable);
    Error ignored;
    if (value && *value && !(cluster->overridden & KEY_BIT(key))) {
        bool known = cluster_override(cluster, key, &(Assignment){.value = value, .value_site.file = ""}, &ignored);
        screen_warning(messages, phrase("%s=%.60s in the environment %s", variable, value,
                                        known ? "applies" : "is not understood, and is ignored")
                                     .text);
    }
}

static bool answer(const Options *options, const Settings *settings, Screen *messages, Error *error) {
    Cluster cluster = settings->cluster;
    follow_environment(&cluster, KEY_NCCL_ALGO, "NCCL_ALGO", messages);
    follow_environment(&cluster, KEY_NCCL_PROTO, "NCCL_PROTO", messages);
    CostQuestion question = {.cluster = &cluster, .placement.on_host = settings->backend == BACKEND_GLOO};
    Screen screen = screen_for(stdout);
    bool sound = read_question(options, &question, error);
    if (sound) {
        warn_of_ignored_choice(&question, messages);
        option_value(options, &FLAG_JSON) ? print_costs_json(stdout, &question) : print_costs(&screen, &question);
    }
    vec_free(&question.sizes);
    return sound;
}

static bool refuse_flags(const Options *options, const Flag *const *flags, const char *use, Error *error) {
    for (; *flags; flags++) {
        if (option_value(options, *flags)) {
            return fail(error, (*flags)->name, "this flag does not apply to %s", use);
        }
    }
    return true;
}

// The cluster file, or the CSV file with its predictions.
static bool write_file(const Options *options, const char *points, const Settings *settings, Screen *messages,
                       Error *error) {
    const char *output = option_value(options, &FLAG_OUTPUT) ? option_value(options, &FLAG_OUTPUT) : "-";
    const char *inputs[] = {points ? points : "", settings->cluster.name ? settings->cluster.name : ""};
    Text text = {0};
    if (!points) {
        cluster_print(&settings->cluster, 0, &text);
    }
    bool sound = output_file_check(output, &(NameVec){inputs, COUNT_OF(inputs), 0}, error) &&
                 (!points || predict_points(points, settings, messages, &text, error)) &&
                 output_file_write(output, &text, error);
    vec_free(&text);
    return sound;
}

static bool answer_whole(const Options *options, const Settings *settings, Screen *messages, Error *error) {
    const char *points = options->arguments.count ? options->arguments.items[0] : NULL;
    if (!refuse_flags(options, (const Flag *const[]){&FLAG_RANKS, &FLAG_NODES, NULL},
                      points ? "a file of points" : FLAG_DESCRIBE.name, error)) {
        return false;
    }
    if (!option_value(options, &FLAG_JSON)) {
        return write_file(options, points, settings, messages, error);
    }
    if (!refuse_flags(options, (const Flag *const[]){&FLAG_OUTPUT, NULL}, FLAG_JSON.name, error)) {
        return false;
    }
    if (!points) {
        print_cluster_json(stdout, &settings->cluster);
    }
    return !points || predict_points(points, settings, messages, NULL, error);
}

static bool names_points(const NameVec *arguments) {
    const char *first = arguments->items[0];
    return arguments->count == 1 && collective_named(first) == NONE &&
           (strpbrk(first, "./") || strcmp(first, "-") == 0 || access(first, F_OK) == 0);
}

static bool dispatch(const Options *options, const Settings *settings, Screen *messages, Error *error) {
    const Flag *alone = option_value(options, &FLAG_CLUSTERS) ? &FLAG_CLUSTERS : &FLAG_DESCRIBE;
    if (options->arguments.count && option_value(options, alone)) {
        return fail(error, alone->name, "this flag takes no argument; --cluster names a cluster");
    }
    if (alone == &FLAG_CLUSTERS) {
        Screen screen = screen_for(stdout);
        option_value(options, &FLAG_JSON) ? print_built_in_clusters_json(stdout) : print_built_in_clusters(&screen);
        return true;
    }
    if (!options->arguments.count && !option_value(options, alone)) {
        return fail(error, NULL,
                    "'cost' needs an operation and a size, as in 'all_reduce 25MiB --ranks 16', or a CSV file");
    }
    if (!options->arguments.count || names_points(&options->arguments)) {
        return answer_whole(options, settings, messages, error);
    }
    return refuse_flags(options, (const Flag *const[]){&FLAG_OUTPUT, NULL}, "one operation", error) &&
           answer(options, settings, messages, error);
}

static int run(const Options *options, Screen *messages, Error *error) {
    Settings settings = settings_default();
    bool sound = read_settings(options, &settings, messages, error) && dispatch(options, &settings, messages, error);
    settings_free(&settings);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command COST_COMMAND = {
    .name = "cost",
    .arguments = "OP SIZE... --ranks N [FLAGS] | POINTS.csv [FLAGS]",
    .summary = "the time of one collective, or of each row of a CSV file",
    .description =
        "Predicts an operation's time, and shows the algorithm, protocol and channels that NCCL would choose.\n"
        "SIZE is the larger of one rank's buffers, as in nccl-tests; 1KiB..1GiB stands for every doubling.\n"
        "A CSV file is printed with the column predicted_us added.\n\n"
        "--set takes any key of a cluster, NCCL_ALGO and NCCL_PROTO among them, and backend=gloo.\n",
    .flags = (const Flag *const[]){&FLAG_RANKS, &FLAG_NODES, &FLAG_CLUSTER, &FLAG_SET, &FLAG_JSON, &FLAG_OUTPUT,
                                   &FLAG_CLUSTERS, &FLAG_DESCRIBE, NULL},
    .examples = "  lockstep cost all_reduce 25MiB --ranks 64 --cluster h100\n"
                "  lockstep cost all_gather 1MiB..1GiB --ranks 16 --set NCCL_PROTO=Simple\n"
                "  lockstep cost examples/gloo.csv\n"
                "  lockstep cost --describe --cluster a100-efa\n",
    .run = run,
};
