// Finds which of the ranks' operations are the same one.
#include <math.h>
#include <string.h>

#include "traces/profiles/align.h"
#include "traces/profiles/meet.h"

typedef VEC(Track) Tracks;

// The tracks that belong together: a group's collectives, or the messages from one rank to another.
typedef struct {
    Tracks tracks;
    const CommInfo *example;
    bool guessed; // The file names no group.
    bool messages;

    int order;
} TrackSet;

typedef struct {
    Timelines *timelines;
    Schedule *schedule;
    VEC(TrackSet) channels;
    Map by_key;
    Meetings meetings;
    bool paired_batches;
    bool used_guess;
} Matcher;

// As in "[0, 2, 4]", or NULL. Kineto abbreviates long lists.
static const char *stated_ranks(const Timeline *timeline, const CommInfo *info) {
    const char *ranks = info->group_ranks;
    vec_each (group, &timeline->groups) {
        ranks = info->group_name && group->name == info->group_name && *group->ranks ? group->ranks : ranks;
    }
    return ranks && strpbrk(ranks, "0123456789") ? ranks : NULL;
}

// What a rank's profile says of a group's members.
typedef struct {
    IntVec ranks; // Empty if they are not all listed.
    double stride;
} MemberList;

static MemberList read_members(const char *text, int world) {
    const char *second = text ? strchr(text, ',') : NULL;
    MemberList list = {.stride = second ? fabs(strtod(second + 1, NULL) - strtod(text + 1, NULL)) : 1};
    for (const char *at = text && *text && !strstr(text, "...") ? text : NULL; at; at = strchr(at + 1, ',')) {
        long rank = strtol(at + 1, NULL, 10);
        vec_push(&list.ranks, rank >= 0 && rank < world ? (int)rank : NONE);
    }
    return list;
}

// The global rank at a place in the group, or NONE.
static int member_at(const Timeline *timeline, const CommInfo *info, const MemberList *list, int place, int world) {
    if (place == NONE || !list->ranks.count) {
        bool whole_world = info->group_size == world || (!info->group_size && timeline->groups.count <= 1);
        return whole_world && place < world ? place : NONE;
    }
    return (size_t)place < list->ranks.count ? list->ranks.items[place] : NONE;
}

// How many ranks take part, profiled or not, and how far apart they are.
static void measure_group(const Timeline *timeline, CommInfo *info, const MemberList *list, int world) {
    double stride = list->stride;
    int size = info->group_size ? info->group_size : list->ranks.count ? (int)list->ranks.count : world;
    if (is_message(info->operation.kind) || info->operation.kind == OP_OTHER) {
        size = 2;
        stride = info->operation.peer == NONE ? stride : abs(info->operation.peer - timeline->rank);
    }
    info->group_size = MIN(size, world);
    info->stride = stride * (size - 1) < world ? (int)MIN(stride, world) : 1;
}

// Without a group's name, each of a rank's NCCL streams is taken for one communicator of all the ranks. This numbers
// those streams in the order of their ids. The caller frees the result.
static int *number_nameless_streams(const Timeline *timeline) {
    size_t count = timeline->stream_ids.count;
    bool *has_nameless = memory_zeroed(count, sizeof *has_nameless);
    int *ordinals = memory_zeroed(count, sizeof *ordinals);
    vec_each (transfer, &timeline->transfers) {
        has_nameless[transfer->stream] |=
            !transfer->info.group_name && !transfer->info.on_host && !is_message(transfer->info.operation.kind);
    }
    for (size_t stream = 0; stream < count; stream++) {
        for (size_t other = 0; has_nameless[stream] && other < count; other++) {
            ordinals[stream] +=
                has_nameless[other] && timeline->stream_ids.items[other] < timeline->stream_ids.items[stream];
        }
    }
    free(has_nameless);
    return ordinals;
}

static void add_to_channel(Matcher *matcher, Timeline *timeline, int index, uint64_t key) {
    const CommInfo *info = &timeline->transfers.items[index].info;
    size_t found = map_number(&matcher->by_key, key);
    if (found == matcher->channels.count) {
        vec_push(&matcher->channels, (TrackSet){.example = info,
                                                .guessed = !info->group_name,
                                                .messages = is_message(info->operation.kind),
                                                .order = (int)found});
    }
    TrackSet *channel = &matcher->channels.items[found];
    if (!channel->tracks.count || vec_last(&channel->tracks).timeline != timeline) {
        vec_push(&channel->tracks, (Track){.timeline = timeline});
    }
    vec_push(&vec_last(&channel->tracks).transfers, index);
}

static void sort_into_channels(Matcher *matcher, Timeline *timeline) {
    int world = matcher->schedule->world;
    int *ordinals = number_nameless_streams(timeline);
    VEC(MemberList) lists = {0};
    Map list_by_group = {0};
    vec_each (transfer, &timeline->transfers) {
        CommInfo *info = &transfer->info;
        OpKind kind = info->operation.kind;
        uint64_t key = hash_mix((uintptr_t)info->group_name) + hash_mix((uintptr_t)info->group_ranks + 1);
        size_t list = map_number(&list_by_group, key);
        if (!lists.items || list == lists.count) {
            vec_push(&lists, read_members(stated_ranks(timeline, info), world));
        }
        int peer = info->operation.peer = member_at(timeline, info, &lists.items[list], info->operation.peer, world);
        measure_group(timeline, info, &lists.items[list], world);
        if (is_message(kind)) {
            key ^=
                hash_mix(1 + (kind == OP_SEND ? key_of_pair(timeline->rank, peer) : key_of_pair(peer, timeline->rank)));
        } else if (!info->group_name && !info->on_host) {
            key += ordinals[transfer->stream];
        }
        bool unknown_peers = kind == OP_OTHER || (is_message(kind) && (peer == NONE || peer == timeline->rank)) ||
                             (info->on_host && !info->group_name && timeline->groups.count > 1);
        if (!unknown_peers) {
            add_to_channel(matcher, timeline, (int)(transfer - timeline->transfers.items), key);
        }
    }
    vec_each (list, &lists) {
        vec_free(&list->ranks);
    }
    vec_free(&lists);
    map_free(&list_by_group);
    free(ordinals);
}

// Large groups first: they tie the most clocks together.
static int compare_channels(const void *left, const void *right) {
    const TrackSet *a = left;
    const TrackSet *b = right;
    if (a->messages != b->messages) {
        return ORDER(a->messages, b->messages);
    }
    return a->tracks.count != b->tracks.count ? ORDER(b->tracks.count, a->tracks.count) : ORDER(a->order, b->order);
}

// The longest of those whose clock is known, so that the others' windows lie within it.
static Track *reference_of(const TrackSet *channel) {
    Track *best = channel->tracks.items;
    vec_each (track, &channel->tracks) {
        bool known = track->timeline->clock_is_known;
        if (known != best->timeline->clock_is_known ? known : track->transfers.count > best->transfers.count) {
            best = track;
        }
    }
    return best;
}

// Operations that end together and differ are the job's fault, but only if PyTorch itself has described them.
static bool can_meet(const TrackSet *channel, const Sides *sides) {
    Operation model = {.kind = OP_OTHER};
    bool differ = false;
    bool whole = true;
    vec_each (side, sides) {
        whole &= !side->timeline->damage.is_cut;
        differ |= operation_difference(&model, &side->transfer->info.operation) != NO_DIFFERENCE;
        operation_absorb(&model, &side->transfer->info.operation);
    }
    return sides->count > 1 && (!differ || (whole && channel->example->has_arguments && !channel->guessed));
}

// Ranks start and stop profiling at different times, so each operation meets among those that have it.
static void match_channel(Matcher *matcher, TrackSet *channel) {
    Track *reference = reference_of(channel);
    reference->timeline->clock_is_known = true;
    vec_each (track, &channel->tracks) {
        matcher->schedule->has_doubts |= track != reference && (!align_track(reference, track) || track->has_gaps);
    }
    Sides sides = {0};
    for (size_t index = 0; index < reference->transfers.count; index++) {
        sides.count = 0;
        vec_each (track, &channel->tracks) {
            int own = track == reference ? (int)index : track->partners.items[index];
            if (own != NONE) {
                vec_push(&sides, side_of(track->timeline, track_transfer(track, own)));
            }
        }
        if (can_meet(channel, &sides)) {
            meet(&matcher->meetings, channel->order, &sides);
            matcher->used_guess |= channel->guessed && !channel->messages && !channel->example->on_host;
        }
    }
    vec_free(&sides);
}

static int compare_ends(const void *left, const void *right) {
    const Side *a = left;
    const Side *b = right;
    return a->end != b->end ? ORDER(a->end, b->end) : ORDER(a->timeline->rank, b->timeline->rank);
}

static int compare_ranks(const void *left, const void *right) {
    return ORDER(((const Side *)left)->timeline->rank, ((const Side *)right)->timeline->rank);
}

// The unmatched kernels of other ranks that ran with the first and end right after it.
static void find_companions(const Side *first, const Side *end, Sides *found) {
    const Time together = 50 * MICROSECOND;
    const Side *last_tried = first + MIN(end - first, 4 * KIB);
    Map ranks = {0};
    for (const Side *side = first; side < last_tried && side->end - first->end <= together; side++) {
        if (!side->transfer->matched && side->transfer->info.group_name == first->transfer->info.group_name &&
            side->start <= first->end && (size_t)map_number(&ranks, side->timeline->rank) == found->count) {
            vec_push(found, *side);
        }
    }
    map_free(&ranks);
    vec_sort(found, compare_ranks);
}

// The kernel of a batch of sends and receives names no peer, but ends together with its peers'.
static void match_batches(Matcher *matcher) {
    Sides loose = {0};
    Sides sides = {0};
    vec_each (timeline, matcher->timelines) {
        vec_each (transfer, &timeline->transfers) {
            if (transfer->info.operation.kind == OP_OTHER && !transfer->info.on_host) {
                vec_push(&loose, side_of(timeline, transfer));
            }
        }
    }
    vec_sort(&loose, compare_ends);
    vec_each (side, &loose) {
        sides.count = 0;
        if (!side->transfer->matched) {
            find_companions(side, loose.items + loose.count, &sides);
        }
        if (sides.count > 1) {
            meet(&matcher->meetings, UINT32_MAX + (uintptr_t)side->transfer->info.group_name, &sides);
            matcher->paired_batches = true;
        }
    }
    vec_free(&loose);
    vec_free(&sides);
}

static void note_assumptions(const Matcher *matcher) {
    Schedule *schedule = matcher->schedule;
    size_t total = 0;
    size_t unmatched = 0;
    double balance = 0; // Unmatched time, less a third of all.
    Time largest_offset = 0;
    vec_each (timeline, matcher->timelines) {
        total += timeline->transfers.count;
        vec_each (transfer, &timeline->transfers) {
            unmatched += !transfer->matched;
            balance += (double)(transfer->end - transfer->start) * (!transfer->matched - 1.0 / 3);
        }
        largest_offset = MAX(largest_offset, llabs(timeline->clock_offset));
    }
    schedule->hides_waiting = balance > 0 && matcher->timelines->count > 1;
    if (unmatched && matcher->timelines->count > 1) {
        schedule_note(
            schedule,
            "%zu of %zu communication operations have no certain partner in the other files. They hold up no other "
            "rank, and their waiting counts as transfer.%s",
            unmatched, total,
            schedule->hides_waiting ? " That is too much of the time to name stragglers, or to trust a what-if." : "");
    }
    if (matcher->paired_batches) {
        schedule_note(schedule, "Kernels that name no peer, such as batches of sends and receives, are taken to meet "
                                "where they end together.");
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
    Matcher matcher = {.timelines = timelines, .schedule = schedule, .meetings.schedule = schedule};
    vec_each (timeline, timelines) {
        sort_into_channels(&matcher, timeline);
    }
    vec_sort(&matcher.channels, compare_channels);
    vec_each (channel, &matcher.channels) {
        if (channel->tracks.count > 1) {

            match_channel(&matcher, channel);
        }
    }
    match_batches(&matcher);
    remove_sharing(&matcher.meetings);
    note_assumptions(&matcher);
    vec_each (timeline, timelines) {
        vec_each (transfer, &timeline->transfers) {
            if (!transfer->matched) {
                meet_nobody(&matcher.meetings, timeline, transfer);
            }
        }
    }
    vec_each (channel, &matcher.channels) {
        vec_each (track, &channel->tracks) {
            vec_free(&track->transfers);
            vec_free(&track->partners);
        }
        vec_free(&channel->tracks);
    }
    vec_free(&matcher.channels);
    map_free(&matcher.by_key);
    meetings_free(&matcher.meetings);
}
