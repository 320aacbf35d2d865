// The declarations of a converted recording.
#include "traces/printer/print.h"

#include <string.h>

#include "traces/language/recorded/facts.h"
#include "traces/printer/printer.h"

static const char DUMPS_HEADING[] =
    "# Flight Recorder dumps. An operation finishes once all its members reach a matching one, so edits take effect.\n"
    "# state= shows how far it was recorded to get, and stuck=yes that nothing in this file held it up.\n";
static const char PROFILES_HEADING[] =
    "# Profiles. A time beside measured= is a mean: change it, and its samples at the end of the file are scaled.\n"
    "# time= is an operation's transfer alone, since the replay brings the waiting back.\n"
    "# The figures after 'ranks' were measured, and are shown beside the replay's.\n";
static const char PLAIN_HEADING[] =
    "# What a recorded job issued, without how far it got. Roots and sizes that were not recorded are made up,\n"
    "# and a rank that was stuck goes on to the collectives that others were waiting in.\n";

int end_line(Printer *printer) {
    int item = folder_line(&printer->folder, printer->line.items);
    printer->line.count = 0;
    return item;
}

static void add_fact(Text *text, const Fact *fact, const void *field) {
    const Int64Vec *times = field;
    switch (fact->type) {
    case FACT_SWITCH:
    case FACT_PRESUMED:
        if (*(const bool *)field == (fact->type == FACT_SWITCH)) {
            text_add(text, " %s=%s", fact->key, fact->type == FACT_SWITCH ? "yes" : "no");
        }
        break;
    case FACT_COUNT:
        if (*(const int *)field) {
            text_add(text, " %s=%d", fact->key, *(const int *)field);
        }
        break;
    case FACT_TIME:
        if (*(const Time *)field) {
            text_add(text, " %s=%s", fact->key, exact_time(*(const Time *)field).text);
        }
        break;
    case FACT_TIMES:
        for (size_t i = 0; i < times->count; i++) {
            text_add(text, "%s%s", i ? "," : phrase(" %s=", fact->key).text, exact_time(times->items[i]).text);
        }
        break;
    }
}

static void add_facts(Text *text, const Fact *facts, Origin origin, const void *owner) {
    for (const Fact *fact = facts; fact->key; fact++) {
        if (fact->origin & origin) {
            add_fact(text, fact, (const char *)owner + fact->offset);
        }
    }
}

typedef struct {
    const char *facts;
    Ranks ranks;
} Alike;

// A line for each set of ranks of which the same is known.
static void add_rank_lines(const Schedule *schedule, bool recorded, Text *text) {
    Arena arena = {0};
    VEC(Alike) alike = {0};
    Map by_facts = {0};
    vec_reserve(&alike, 1);
    for (int rank = 0; rank < schedule->world; rank++) {
        Text facts = {0};
        if (recorded) {
            add_facts(&facts, RANK_FACTS, schedule->origin, &schedule->recorded[rank]);
        } else if (schedule->hosts && schedule->hosts[rank]) {
            text_add(&facts, " host=");
            add_quoted(&facts, schedule->hosts[rank]);
        }
        if (facts.count) {
            size_t index = map_number(&by_facts, hash_bytes(facts.items, facts.count));
            if (index >= alike.count) {
                index = vec_push(&alike, (Alike){.facts = arena_take_text(&arena, &facts)});
            }
            vec_push(&alike.items[index].ranks, rank);
        }
        vec_free(&facts);
    }
    vec_each (each, &alike) {
        text_add(text, "ranks ");
        add_rank_list(text, each->ranks.items, each->ranks.count);
        text_add(text, "%s\n", each->facts);
        vec_free(&each->ranks);
    }
    vec_free(&alike);
    map_free(&by_facts);
    arena_free(&arena);
}

void print_machines(const Schedule *schedule, Text *text) {
    add_rank_lines(schedule, false, text);
}

static void add_group_facts(const Printer *printer, int index, Text *text) {
    const Schedule *schedule = printer->schedule;
    Group group = schedule->groups.items[index];
    group.true_size = group.true_size == group.size ? 0 : group.true_size;
    add_facts(text, GROUP_FACTS, schedule->origin, &group);
    if (printer->pins.retires && printer->pins.retires[index] != group.on_host) {
        text_add(text, " ends=%s", progress_name(usual_end(&printer->pins, index)));
    }
    Ranks outsiders = {0};
    for (int rank = 0; group.inferred && rank < schedule->world; rank++) {
        if (ranks_contain(&schedule->recorded[rank].foreign_groups, index)) {
            vec_push(&outsiders, rank);
        }
    }
    if (outsiders.count) {
        text_add(text, " outsiders=");
        add_rank_list(text, outsiders.items, outsiders.count);
    }
    vec_free(&outsiders);
}

// A plain schedule's groups need not say so if all are on Gloo.
static bool is_all_on_host(const Schedule *schedule) {
    vec_each (group, &schedule->groups) {
        if (!group->on_host) {
            return false;
        }
    }
    return schedule->groups.count > 0;
}

static void add_group(const Printer *printer, int index, Text *text) {
    const Schedule *schedule = printer->schedule;
    const Group *group = &schedule->groups.items[index];
    const char *name = printer->group_names[index];
    IntVec members = {0};
    bool everybody = true;
    for (int i = 0; i < group->size; i++) {
        if (!printer->plain || schedule->recorded[group->members[i]].path) {
            everybody &= (int)vec_push(&members, group->members[i]) == group->members[i];
        }
    }
    everybody &= members.count == (size_t)schedule->world;
    bool redeclares_world = printer->plain && strcmp(name, "world") == 0;
    bool names_backend = group->on_host && !printer->on_gloo;
    if (redeclares_world && everybody && !names_backend) {
        members.count = 0;
    }
    if (members.count) {
        text_add(text, "group %s = %s", name, everybody ? "all" : "");
        if (!everybody) {
            add_rank_list(text, members.items, members.count);
        }
        text_add(text, "%s", names_backend ? " backend=gloo" : "");
        if (printer->shares_name[index] || redeclares_world || strcmp(name, group->name) != 0) {
            text_add(text, " name=");
            add_quoted(text, group->name);
        }
        if (!printer->plain) {
            add_group_facts(printer, index, text);
        }
        text_add(text, "\n");
    }
    vec_free(&members);
}

static void add_absent(const Printer *printer, Text *text) {
    Ranks missing = schedule_missing_ranks(printer->schedule);
    if (missing.count && !printer->plain) {
        text_add(text, "absent ");
        add_rank_list(text, missing.items, missing.count);
        text_add(text, "\n");
    }
    Ranks all = {0};
    for (int rank = 0; rank < printer->schedule->world; rank++) {
        vec_push(&all, rank);
    }
    for (size_t covered = 0; printer->plain && covered < missing.count;) {
        text_add(text, "if ");
        covered = add_rank_condition(text, &missing, covered, &all);
        text_add(text, " { exit }  # Not recorded, and left out of the groups.\n");
    }
    vec_free(&all);
    vec_free(&missing);
}

// Whatever follows the opening lines.
static void print_rest(Printer *printer, Text *text) {
    const Schedule *schedule = printer->schedule;
    folder_init(&printer->folder);
    name_groups(printer);
    choose_peer_style(printer);
    if (schedule->origin == FROM_DUMPS) {
        printer->pins = find_pins(schedule, &printer->arena);
        (printer->plain ? fold_plain_dumps : fold_dumps)(printer);
    } else {
        fold_profiles(printer);
    }
    for (size_t group = 0; group < schedule->groups.count; group++) {
        add_group(printer, (int)group, text);
    }
    add_absent(printer, text);
    print_machines(schedule, text);
    if (!printer->plain) {
        add_rank_lines(schedule, true, text);
        vec_each (note, &schedule->notes) {
            text_add(text, "note ");
            add_quoted(text, *note);
            text_add(text, "\n");
        }
    }
    text_add(text, "\n%s%s", text_string(&printer->sites), printer->sites.count ? "\n" : "");
    print_with_samples(&printer->folder, &printer->pieces, text);

    folder_free(&printer->folder);
    arena_free(&printer->arena);
    vec_free(&printer->line);
    vec_free(&printer->pieces);
    vec_free(&printer->sites);
    vec_free(&printer->site_names);
    map_free(&printer->site_numbers);
    map_free(&printer->taken_names);
}

void print_recording(const Schedule *schedule, const Map *orders, Text *text) {
    bool dumps = schedule->origin == FROM_DUMPS;
    text_add(text, "%srecorded %s version=%d", dumps ? DUMPS_HEADING : PROFILES_HEADING, dumps ? "dumps" : "profiles",
             RECORDING_VERSION);
    add_facts(text, JOB_FACTS, schedule->origin, schedule);
    text_add(text, "\nworld %d\n", schedule->world);
    print_rest(&(Printer){.schedule = schedule, .orders = orders}, text);
}

void print_plain(const Schedule *schedule, Text *text) {
    Printer printer = {.schedule = schedule, .plain = true, .on_gloo = is_all_on_host(schedule)};
    // A profile's launches are part of its host time, and it has shown that its streams overlap.
    text_add(text, "%sworld %d\nset init=warm%s%s\n", PLAIN_HEADING, schedule->world,
             printer.on_gloo ? " backend=gloo" : "", schedule->origin == FROM_PROFILES ? " overlap=yes launch=0" : "");
    print_rest(&printer, text);
}
