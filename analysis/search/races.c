// Races and uses after free. They lie within a rank, so each kind of rank is searched alone, as if whatever it waits
// for came. Only what then cannot be replayed among the others needs a search of the ranks together.
#include "analysis/search/explore.h"
#include "analysis/standstill/diagnosis.h"
#include "analysis/trials/folded.h"

static const char *stream_name(const Schedule *schedule, const Access *access) {
    return schedule->streams.items[access->stream];
}

static Phrase doer_of(const Schedule *schedule, const Access *access) {
    static const char *const doers[] = {[BY_KERNEL] = "a kernel",
                                        [BY_HOST] = "the host",
                                        [BY_GPU_COMM] = "communication",
                                        [BY_HOST_COMM] = "communication on Gloo",
                                        [BY_FREE] = "free"};
    if (access->event != NONE) {
        return phrase("%s with the handle %.40s", doers[access->kind], schedule->events.items[access->event]);
    }
    return access->stream == NONE || access->kind == BY_FREE
               ? phrase("%s", doers[access->kind])
               : phrase("%s on stream %.40s", doers[access->kind], stream_name(schedule, access));
}

static Phrase describe_access(const Schedule *schedule, const Race *race, const Access *access) {
    const char *buffer = schedule->buffers.items[race->buffer];
    if (access->kind == BY_FREE) {
        return phrase("free gives %.40s back to stream %.40s", buffer, stream_name(schedule, access));
    }
    Phrase range = access->end == INT64_MAX ? (Phrase){""}
                                            : phrase("[%lld:%lld]", (long long)access->first, (long long)access->end);
    Phrase thread = access->thread ? phrase(", in %s", describe_thread(schedule, access->thread).text) : (Phrase){""};
    return phrase("%s %s %.40s%s%s", doer_of(schedule, access).text, access->writes ? "writes" : "reads", buffer,
                  range.text, thread.text);
}

static void name_missing_edge(const Schedule *schedule, const Race *race, Report *report, Finding *finding) {
    const Access *first = &race->first;
    const Access *second = &race->second;
    Phrase waiter = second->stream == NONE ? phrase("the host") : phrase("stream %.40s", stream_name(schedule, second));
    Phrase line = describe_site(second->site);
    if (tick_order(&first->tick, &second->tick) == 0) {
        finding->missing_edge = "the parts of a batch have no order among them";
        finding->advice = "Receive into another tensor than the one that is being sent.";
    } else if (first->event != NONE) {
        finding->missing_edge = report_text(report, "%s must wait for the handle %s before %s",
                                            first->kind == BY_HOST_COMM ? "the host" : waiter.text,
                                            schedule->events.items[first->event], line.text);
        finding->advice = "Call wait() on the operation's Work, under the stream that touches its tensor next.";
    } else if (first->stream == NONE) {
        finding->missing_edge =
            report_text(report, "%s must wait for %s before %s", describe_thread(schedule, second->thread).text,
                        describe_thread(schedule, first->thread).text, line.text);
        finding->advice = "Join the thread first, or take one lock around both accesses.";
    } else {
        finding->missing_edge = report_text(report, "%s must wait for stream %s before %s", waiter.text,
                                            stream_name(schedule, first), line.text);
        finding->advice = second->stream == NONE
                              ? "Synchronise the stream before the host or Gloo touches the tensor."
                              : "Make the later stream wait for the earlier, with wait_stream() or with an event that "
                                "is recorded after the "
                                "first access. A wait that is issued before its event is recorded does nothing.";
    }
}

static void word(const Schedule *schedule, const Race *race, Report *report, Finding *finding) {
    const char *buffer = schedule->buffers.items[race->buffer];
    Phrase first = describe_access(schedule, race, &race->first);
    Phrase second = describe_access(schedule, race, &race->second);
    finding->heading = report_text(report, "Accesses to %s, in the order of their issue", buffer);
    finding->open_point = "which of the two the GPU gets to first";
    if (race->kind == RACE_USED_FREED) {
        finding->message = report_text(report, "%s after it has been freed", second.text);
        finding->missing_edge =
            report_text(report, "%s must be issued before the free at %s", describe_site(race->second.site).text,
                        describe_site(race->first.site).text);
        finding->advice = "Keep a reference to the tensor until its last use has been issued.";
        finding->open_point = "whether its memory has been handed out again";
        return;
    }
    name_missing_edge(schedule, race, report, finding);
    if (race->kind == RACE_UNORDERED) {
        finding->message = report_text(report, "%s while %s, and nothing orders the two", second.text, first.text);
    } else if (race->kind == RACE_REUSED) {
        finding->message = report_text(report, "%s while its memory may still be in use from before the free at %s",
                                       second.text, describe_site(race->first.freed_at).text);
        finding->advice = "A new tensor's memory is free only in the order of the stream that allocated it. Make "
                          "another stream wait for that one before its first use.";
    } else {
        finding->message =
            report_text(report, "%s is freed, and can be handed out again, while %s", buffer, first.text);
        finding->advice = "Call record_stream() on the tensor with the stream that uses it, or make the stream that "
                          "allocated it wait for that one before the last reference goes.";
    }
}

void explain_races(const Schedule *schedule, const RaceList *races, Report *report) {
    size_t first = report->findings.count;
    Map by_lines = {0};
    vec_each (race, races) {
        size_t index = first + map_number(&by_lines, hash_mix((uintptr_t)race->first.site) +
                                                         hash_mix((uintptr_t)race->second.site));
        if (index == report->findings.count) {
            // After all that hangs, and among themselves as they are issued.
            Finding *finding = report_add(report, race->kind == RACE_UNORDERED ? FINDING_RACE : FINDING_USE_AFTER_FREE,
                                          TIME_MAX / 2 + (Time)index);
            finding->race = arena_copy(&report->arena, race, sizeof *race);
            word(schedule, race, report, finding);
            report_may_fail(report);
        }
        Finding *finding = &report->findings.items[index];
        finding_add_row(report, finding, race->rank,
                        describe_access(schedule, finding->race, &finding->race->first).text,
                        finding->race->first.site);
        finding_add_row(report, finding, race->rank,
                        describe_access(schedule, finding->race, &finding->race->second).text,
                        finding->race->second.site);
    }
    map_free(&by_lines);
}

static bool replay(Check *check, const Witness *witness, const SearchPath *trace, bool *found) {
    Conditions conditions = conditions_of(witness);
    size_t known = check->report->findings.count;
    Trial trial;
    conditions.shows_buffers = true;
    bool sound = trial_for_verdict(check->schedule, conditions, &trial, check->error);
    *found = sound && trial.races.count && !trial.out_of_turn;
    if (*found) {
        explain_races(check->schedule, &trial.races, check->report);
        tell_story(check->schedule, witness, trace, check->report, known);
    }
    trial_free(&trial);
    return sound;
}

typedef enum { UNDECIDED, CLEARED, SUSPECTED, RACES } RaceSuspicion;

static bool search_rank(Explorer *explorer, int rank, SearchedRanksSize size, int *standing) {
    *standing = UNDECIDED;
    if (rank && explorer->check->work_left <= 0) {
        return true;
    }
    Exploration exploration;
    bool found = false;
    bool sound = explore(explorer, (Goal){.sought = SEEK_RACE, .rank = rank}, size, &exploration);
    if (sound && exploration.search.failed) {
        sound = replay(explorer->check, &exploration.witness, &exploration.trace, &found);
        *standing = found ? RACES : SUSPECTED;
    } else if (exploration.search.complete) {
        *standing = CLEARED;
    }
    exploration_free(&exploration);
    return sound;
}

// Ranks that do the same by themselves can still differ among the others.
static bool search_ranks(Explorer *explorer) {
    Check *check = explorer->check;
    int world = check->schedule->world;
    int *alike = interchangeable_ranks(check->schedule, true);
    int *alone = memory_zeroed(world, sizeof *alone);
    int *together = memory_zeroed(world, sizeof *together);
    Map by_likeness = {0};
    bool sound = true;
    int standing = UNDECIDED;
    int cleared = 0;
    for (int rank = 0; sound && standing != RACES && rank < world; rank++) {
        sound = alike[rank] != rank || search_rank(explorer, rank, CAST_OF_ONE, &alone[rank]);
        standing = alone[alike[rank]];
        if (sound && standing == SUSPECTED) {
            size_t known = by_likeness.count;
            size_t index = map_number(&by_likeness, key_of_pair(alike[rank], explorer->kin[rank]));
            sound = index < known || search_rank(explorer, rank, CAST_OF_FEW, &together[index]);
            standing = together[index];
        }
        cleared += standing == CLEARED;
    }
    if (sound && standing != RACES && cleared < world) {
        report_cut_short(check, "a race", phrase("%d of %d ranks were proved to have none", cleared, world).text);
    }
    map_free(&by_likeness);
    free(together);
    free(alone);
    free(alike);
    return sound;
}

bool check_races(Check *check) {
    if (!check->schedule->buffers.count) {
        return true;
    }
    Explorer explorer;
    bool found = false;
    explorer_init(&explorer, check, check->schedule, PERMISSIVE, SEEK_RACE);
    bool sound = replay(check, &(Witness){.times = explorer.conditions.draws}, NULL, &found) &&
                 (found || !explorer_has_work(&explorer) || search_ranks(&explorer));
    explorer_free(&explorer);
    return sound;
}
