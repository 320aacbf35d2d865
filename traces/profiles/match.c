// Joins the ranks' communication. A kernel's recorded length is mostly waiting for the last rank, so a matched
// operation keeps only what came after the last start that it needed, and the simulation brings the waiting back.
#include <string.h>

#include "traces/naming.h"
#include "traces/profiles/align.h"

typedef VEC(Track) Tracks;

// The tracks that belong together: a group's collectives, or the messages from one rank to another.
typedef struct {
    Tracks tracks;
    const CommInfo *example;
    bool guessed; // The file names no group.
    bool messages;
    bool rejected; // Its tracks do not fit together.
    int order;
} Channel;

typedef struct {
    Timelines *timelines;
    Schedule *schedule;
    VEC(Channel) channels;
    Map by_key;
    bool *clock_is_known; // By rank.
    bool used_guess;
} Matcher;

// The global rank at a place in the group, or NONE. Kineto abbreviates long lists.
static int member_at(const Timeline *timeline, const CommInfo *info, int place, int world) {
    const char *ranks = info->group_ranks;
    vec_each (group, &timeline->groups) {
        ranks = info->group_name && group->name == info->group_name && *group->ranks ? group->ranks : ranks;
    }
    if (place == NONE || !ranks || !strpbrk(ranks, "0123456789") || strstr(ranks, "...")) {
        bool whole_world = info->group_size == world || (!info->group_size && timeline->groups.count <= 1);
        return whole_world && place < world ? place : NONE;
    }
    for (; place > 0 && ranks; place--) {
        ranks = strchr(ranks + 1, ',');
    }
    long rank = ranks ? strtol(ranks + 1, NULL, 10) : NONE;
    return rank >= 0 && rank < world ? (int)rank : NONE;
}

// Without a group's name, each of a rank's NCCL streams is taken for one communicator of all the ranks.
static int stream_ordinal(const Timeline *timeline, const bool *has_nameless, int stream) {
    int ordinal = 0;
    for (size_t other = 0; other < timeline->stream_ids.count; other++) {
        ordinal += has_nameless[other] && timeline->stream_ids.items[other] < timeline->stream_ids.items[stream];
    }
    return ordinal;
}

static void add_to_channel(Matcher *matcher, Timeline *timeline, int index, uint64_t key) {
    const CommInfo *info = &timeline->transfers.items[index].info;
    size_t found = map_number(&matcher->by_key, key);
    if (found == matcher->channels.count) {
        vec_push(&matcher->channels, (Channel){.example = info,
                                               .guessed = !info->group_name,
                                               .messages = is_message(info->operation.kind),
                                               .order = (int)found});
    }
    Channel *channel = &matcher->channels.items[found];
    if (!channel->tracks.count || vec_last(&channel->tracks).timeline != timeline) {
        vec_push(&channel->tracks, (Track){.timeline = timeline});
    }
    vec_push(&vec_last(&channel->tracks).transfers, index);
}

static void sort_into_channels(Matcher *matcher, Timeline *timeline) {
    bool *has_nameless = memory_zeroed(timeline->stream_ids.count, sizeof *has_nameless);
    vec_each (transfer, &timeline->transfers) {
        has_nameless[transfer->stream] |=
            !transfer->info.group_name && !transfer->info.on_host && !is_message(transfer->info.operation.kind);
    }
    vec_each (transfer, &timeline->transfers) {
        CommInfo *info = &transfer->info;
        OpKind kind = info->operation.kind;
        uint64_t key = hash_mix((uintptr_t)info->group_name) + hash_mix((uintptr_t)info->group_ranks + 1);
        int peer = info->operation.peer = member_at(timeline, info, info->operation.peer, matcher->schedule->world);
        if (is_message(kind)) {
            key ^=
                hash_mix(1 + (kind == OP_SEND ? key_of_pair(timeline->rank, peer) : key_of_pair(peer, timeline->rank)));
        } else if (!info->group_name && !info->on_host) {
            key += stream_ordinal(timeline, has_nameless, transfer->stream);
        }
        bool unknown_peers = kind == OP_OTHER || (is_message(kind) && (peer == NONE || peer == timeline->rank)) ||
                             (info->on_host && !info->group_name && timeline->groups.count > 1);
        if (!unknown_peers) {
            add_to_channel(matcher, timeline, (int)(transfer - timeline->transfers.items), key);
        }
    }
    free(has_nameless);
}

// Large groups first: they tie the most clocks together.
static int compare_channels(const void *left, const void *right) {
    const Channel *a = left;
    const Channel *b = right;
    if (a->messages != b->messages) {
        return ORDER(a->messages, b->messages);
    }
    return a->tracks.count != b->tracks.count ? ORDER(b->tracks.count, a->tracks.count) : ORDER(a->order, b->order);
}

static void align_channel(Matcher *matcher, Channel *channel) {
    Track *reference = channel->tracks.items;
    vec_each (track, &channel->tracks) {
        reference = matcher->clock_is_known[reference->timeline->rank] ? reference : track;
    }
    reference = matcher->clock_is_known[reference->timeline->rank] ? reference : channel->tracks.items;
    matcher->clock_is_known[reference->timeline->rank] = true;
    vec_each (track, &channel->tracks) {
        if (track != reference) {
            bool *known = &matcher->clock_is_known[track->timeline->rank];
            *known |= align_track(reference, track, *known);
        }
    }
}

// One operation of a channel, on the shared clock.
typedef struct {
    Transfer *transfer;
    Time start, end;
} Side;

typedef enum { SIDES_AGREE, SIDES_DIFFER, SIDES_NEVER_MET } Agreement;

static Agreement gather_sides(const Channel *channel, int index, Side *sides) {
    Operation model = {.kind = OP_OTHER};
    bool differ = false;
    Time last_start = INT64_MIN;
    Time first_end = INT64_MAX;
    for (size_t i = 0; i < channel->tracks.count; i++) {
        const Track *track = &channel->tracks.items[i];
        Transfer *transfer = track_transfer(track, index + track->shift);
        const Operation *operation = &transfer->info.operation;
        sides[i] = (Side){transfer, shared_time(track->timeline, transfer->start),
                          shared_time(track->timeline, transfer->end)};
        differ |= operation_difference(&model, operation) != NO_DIFFERENCE;
        operation_absorb(&model, operation);
        last_start = MAX(last_start, sides[i].start);
        if (op_info(operation->kind)->flow == FLOW_AMONG_ALL || operation->kind == OP_RECV) {
            first_end = MIN(first_end, sides[i].end);
        }
    }
    if (first_end < last_start - MATCH_TOLERANCE) {
        return SIDES_NEVER_MET;
    }
    return differ ? SIDES_DIFFER : SIDES_AGREE;
}

// The side that sends to the others: the stated root, or else the first that can have been it, as DDP's is.
static int sender_of(const Channel *channel, const Side *sides) {
    Time first_end = INT64_MAX;
    for (size_t i = 0; i < channel->tracks.count; i++) {
        const Operation *operation = &sides[i].transfer->info.operation;
        if (channel->messages ? operation->kind == OP_SEND
                              : operation->peer == channel->tracks.items[i].timeline->rank) {
            return (int)i;
        }
        first_end = MIN(first_end, sides[i].end);
    }
    for (size_t i = 0;
         op_info(sides->transfer->info.operation.kind)->flow == FLOW_FROM_ROOT && i < channel->tracks.count; i++) {
        if (sides[i].start <= first_end) {
            return (int)i;
        }
    }
    return NONE;
}

// Whom the side waited for. The recording decides where it can, and the likely buffers where it cannot.
static int awaited_by(const Channel *channel, const Side *sides, int own, int last, int sender) {
    const CommInfo *info = &sides[own].transfer->info;
    Flow flow = op_info(info->operation.kind)->flow;
    bool fits_buffer = !info->on_host && info->operation.bytes <= MIB;
    if (flow == FLOW_AMONG_ALL || info->operation.kind == OP_RECV) {
        return AWAITS_ALL;
    }
    if (sides[last].start <= sides[own].end) {
        // A small message whose receiver came during its few microseconds was not waiting for that.
        bool waited = sides[last].start > sides[own].start + (fits_buffer ? 50 * MICROSECOND : 0);
        if (waited || flow == FLOW_TO_ROOT || !fits_buffer) {
            return AWAITS_ALL;
        }
        return own == sender || sender == NONE ? AWAITS_NOBODY : sender;
    }
    int latest = own == sender || sender == NONE ? own : sender;
    for (size_t i = 0; own != sender && i < channel->tracks.count; i++) {
        if (sides[i].start <= sides[own].end && sides[i].start > MAX(sides[latest].start, sides[own].start)) {
            latest = (int)i;
        }
    }
    return latest == own ? AWAITS_NOBODY : latest;
}

static void rewrite(const Channel *channel, const Side *sides, const int *families) {
    int sender = sender_of(channel, sides);
    int last = 0;
    for (size_t i = 0; i < channel->tracks.count; i++) {
        last = sides[i].start > sides[last].start ? (int)i : last;
    }
    for (size_t i = 0; i < channel->tracks.count; i++) {
        Transfer *transfer = sides[i].transfer;
        Statement *statement =
            &channel->tracks.items[i].timeline->programs.items[transfer->thread].items[transfer->statement];
        int awaits = awaited_by(channel, sides, (int)i, last, sender);
        int awaited = awaits == AWAITS_ALL ? last : awaits;
        Time released = awaits == AWAITS_NOBODY ? sides[i].start : MAX(sides[awaited].start, sides[i].start);
        statement->kind = STMT_COMMUNICATE;
        statement->family = families[i];
        statement->operation = transfer->info.operation;
        statement->operation.peer = channel->messages ? (int)!i : NONE;
        statement->awaits = awaits;
        statement->duration = MAX(sides[i].end - released, 0);
        transfer->released = transfer->end - statement->duration;
        transfer->matched = true;
    }
}

static void add_group(Matcher *matcher, const Channel *channel, int *families) {
    Schedule *schedule = matcher->schedule;
    const CommInfo *info = channel->example;
    IntVec members = {0};
    vec_each (track, &channel->tracks) {
        vec_push(&members, track->timeline->rank);
    }
    const char *name = channel->guessed ? "world"
                                        : recorded_group_name(schedule, info->group_name,
                                                              info->group_description ? info->group_description : "");
    int group = schedule_add_group(schedule, name, &members, info->on_host);
    for (size_t i = 0; i < members.count; i++) {
        families[i] = channel->tracks.items[i].timeline->family_count++;
        schedule_seat(schedule, families[i], members.items[i], (Membership){group, (int)i});
    }
    vec_free(&members);
}

// Matches the operations from `first` to `end`, which all the channel's tracks have.
static bool match_stretch(Matcher *matcher, const Channel *channel, int first, int end) {
    Side *sides = memory_zeroed(channel->tracks.count, sizeof *sides);
    int *families = memory_zeroed(channel->tracks.count, sizeof *families);
    int counts[SIDES_NEVER_MET + 1] = {0};
    for (int index = first; index < end; index++) {
        counts[gather_sides(channel, index, sides)]++;
    }
    // A few operations that differ among many that agree are the job's fault. More mean that the tracks are unrelated.
    bool related = counts[SIDES_AGREE] >= 3 * (counts[SIDES_DIFFER] + counts[SIDES_NEVER_MET]);
    if (related) {
        add_group(matcher, channel, families);
        matcher->used_guess |= channel->guessed && !channel->messages && !channel->example->on_host;
        for (int index = first; index < end; index++) {
            Agreement agreement = gather_sides(channel, index, sides);
            if (agreement == SIDES_AGREE ||
                (agreement == SIDES_DIFFER && channel->example->has_arguments && !channel->guessed)) {
                rewrite(channel, sides, families);
            }
        }
    }
    free(sides);
    free(families);
    return related;
}

// Ranks start and stop profiling at different times, so each stretch is matched among those that have it.
static void match_channel(Matcher *matcher, Channel *channel) {
    enum { MOST_STRETCHES = 16 };
    Ranks bounds = {0};
    vec_each (track, &channel->tracks) {
        vec_push(&bounds, -track->shift);
        vec_push(&bounds, (int)track->transfers.count - track->shift);
    }
    ranks_tidy(&bounds);
    for (size_t i = 1; i < bounds.count; i++) {
        Channel present = *channel;
        present.tracks = (Tracks){0};
        vec_each (track, &channel->tracks) {
            if (-track->shift <= bounds.items[i - 1] && bounds.items[i] <= (int)track->transfers.count - track->shift) {
                vec_push(&present.tracks, *track);
            }
        }
        bool whole = present.tracks.count == channel->tracks.count;
        if (present.tracks.count > 1 && (whole || bounds.count <= MOST_STRETCHES)) {
            channel->rejected |= !match_stretch(matcher, &present, bounds.items[i - 1], bounds.items[i]);
        }
        vec_free(&present.tracks);
    }
    vec_free(&bounds);
}

static void note_assumptions(const Matcher *matcher) {
    Schedule *schedule = matcher->schedule;
    size_t total = 0;
    size_t unmatched = 0;
    Time largest_offset = 0;
    vec_each (timeline, matcher->timelines) {
        total += timeline->transfers.count;
        vec_each (transfer, &timeline->transfers) {
            unmatched += !transfer->matched;
        }
        largest_offset = MAX(largest_offset, llabs(timeline->clock_offset));
    }
    vec_each (channel, &matcher->channels) {
        schedule->has_doubts |= channel->rejected;
    }
    if (unmatched && matcher->timelines->count > 1) {
        schedule_note(schedule,
                      "%zu of %zu communication operations have no certain partner in the other files. Each keeps its "
                      "recorded length, waiting included, and holds up no other rank.",
                      unmatched, total);
    }
    if (matcher->used_guess && schedule->world > 2) {
        schedule_note(schedule,
                      "The profiles name no process groups, so each NCCL stream is taken for a group of all ranks.");
    }
    if (largest_offset) {
        schedule_note(schedule,
                      "The ranks' clocks differ by up to %s; they were aligned on the ends of their communication.",
                      format_time(largest_offset).text);
    }
}

void match_ranks(Timelines *timelines, Schedule *schedule) {
    Matcher matcher = {
        .timelines = timelines, .schedule = schedule, .clock_is_known = memory_zeroed(schedule->world, sizeof(bool))};
    vec_each (timeline, timelines) {
        sort_into_channels(&matcher, timeline);
    }
    vec_sort(&matcher.channels, compare_channels);
    vec_each (channel, &matcher.channels) {
        if (channel->tracks.count > 1) {
            align_channel(&matcher, channel);
            match_channel(&matcher, channel);
        }
    }
    note_assumptions(&matcher);
    vec_each (channel, &matcher.channels) {
        vec_each (track, &channel->tracks) {
            vec_free(&track->transfers);
        }
        vec_free(&channel->tracks);
    }
    vec_free(&matcher.channels);
    map_free(&matcher.by_key);
    free(matcher.clock_is_known);
}
