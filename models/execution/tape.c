#include "models/execution/tape.h"

#include "models/execution/cursor.h"

enum { MOST_BYTES = 64 << 20 };

static size_t bytes_of(const Tape *tape) {
    return tape->entries.count * sizeof(TapeEntry) + tape->chances.times.count * sizeof(DrawnTime) +
           tape->chances.choices.count * sizeof(AskedChoice) + tape->interner.bytes;
}

// Padding can make equal primitives seem to differ, which only costs memory.
static const Primitive *share_primitive(Tape *tape, Primitive *primitive) {
    primitive->group = primitive->member = 0;
    if (primitive->part_count) {
        primitive->parts = intern_bytes(&tape->interner, primitive->parts, primitive->part_count * sizeof(Part));
    }
    return intern_bytes(&tape->interner, primitive, sizeof *primitive);
}

static bool record_rank(Tape *tape, Execution *execution, int rank) {
    TapeTrack track = {tape->entries.count, tape->chances.choices.count, -execution->executed};
    Error left_to_the_run;
    Primitive primitive;
    do {
        TapeEntry entry = {.first_time = tape->chances.times.count};
        if (!execution->workload.next(execution, rank, &primitive, &left_to_the_run) || bytes_of(tape) > MOST_BYTES) {
            return false;
        }
        entry.membership = (Membership){primitive.group, primitive.member};
        entry.primitive = share_primitive(tape, &primitive);
        vec_push(&tape->entries, entry);
    } while (primitive.kind != PRIM_END);
    track.statements += execution->executed;
    vec_push(&tape->tracks, track);
    return true;
}

void tape_record(Tape *tape, const Schedule *schedule, Resolution resolution) {
    *tape = (Tape){0};
    interner_init(&tape->interner);
    if (schedule->recorded || schedule->slots.count || schedule->fault_count ||
        estimate_statements(schedule) * sizeof(TapeEntry) > 2.0 * MOST_BYTES) {
        return;
    }
    Witness usual = {.resolution = resolution};
    Execution execution;
    execution_init(&execution, schedule, conditions_of(&usual));
    execution.chances = &tape->chances;
    bool fits = true;
    for (int rank = 0; fits && rank < schedule->world; rank++) {
        fits = record_rank(tape, &execution, rank);
    }
    execution_free(&execution);
    vec_push(&tape->tracks, (TapeTrack){tape->entries.count, tape->chances.choices.count, 0});
    vec_push(&tape->entries, (TapeEntry){.first_time = tape->chances.times.count});
    tape->tracks.count = fits ? tape->tracks.count : 0;
}

void tape_free(Tape *tape) {
    vec_free(&tape->tracks);
    vec_free(&tape->entries);
    vec_free(&tape->chances.times);
    vec_free(&tape->chances.choices);
    interner_free(&tape->interner);
}

static void draw_times(const Playback *playback, int rank, const TapeEntry *entry, Primitive *primitive) {
    Execution *execution = playback->execution;
    if (primitive->part_count) {
        vec_reserve(&execution->parts, (size_t)primitive->part_count);
        primitive->parts = memcpy(execution->parts.items, primitive->parts, primitive->part_count * sizeof(Part));
    }
    for (size_t i = entry->first_time; i < entry[1].first_time; i++) {
        const DrawnTime *drawn = &playback->tape->chances.times.items[i];
        *(primitive->part_count ? &execution->parts.items[drawn->part].cost : &primitive->duration) =
            draw_time(&execution->conditions.draws, &execution->cursors[rank], drawn);
    }
}

static bool play_next(void *context, int rank, Primitive *primitive, Error *error) {
    Playback *playback = context;
    const TapeEntry *entry = playback->next[rank];
    if (!entry) {
        return playback->execution->workload.next(playback->execution, rank, primitive, error);
    }
    *primitive = *entry->primitive;
    primitive->group = entry->membership.group;
    primitive->member = entry->membership.member;
    if (entry->first_time < entry[1].first_time) {
        draw_times(playback, rank, entry, primitive);
    }
    playback->next[rank]++;
    return true;
}

static bool try_track(const Tape *tape, Execution *execution, const TapeTrack *track) {
    const AskedChoice *choices = tape->chances.choices.items;
    const Draws *draws = &execution->conditions.draws;
    for (size_t i = track->first_choice; i < track[1].first_choice; i++) {
        // Which branch is the extreme one, only a cursor can tell.
        if (draws->extremes || draw_option(draws, &choices[i]) != choices[i].question.usual) {
            return false;
        }
    }
    for (size_t i = track->first_choice; i < track[1].first_choice; i++) {
        weigh_option(execution, &choices[i], choices[i].question.usual);
    }
    execution->executed += track->statements;
    return true;
}

void playback_init(Playback *playback, const Tape *tape, Execution *execution) {
    int world = execution->schedule->world;
    *playback =
        (Playback){tape, execution, arena_new(&execution->arena, const TapeEntry *, world), execution->workload};
    playback->workload.context = playback;
    playback->workload.next = play_next;
    for (int rank = 0; tape->tracks.count && rank < world; rank++) {
        const TapeTrack *track = &tape->tracks.items[rank];
        playback->next[rank] = try_track(tape, execution, track) ? &tape->entries.items[track->first_entry] : NULL;
    }
}
