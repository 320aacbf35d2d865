// Repairs that add a race's missing edge.
#include "analysis/fixes/repairs.h"

typedef struct {
    Repairer *repairer;
    Draft *draft;
    const Race *race;
    const char *buffer;
    int first, second;           // Clauses.
    const char *earlier, *later; // Streams, or NULL for the host.
} Gap;

static const char *stream_in_python(const char *stream) {
    return strcmp(stream, "main") == 0 ? "torch.cuda.default_stream()" : stream;
}

static void wait_for_handle(const Gap *gap) {
    Draft *draft = gap->draft;
    const char *handle = gap->repairer->schedule->events.items[gap->race->first.event];
    bool needs_sync = !gap->later && gap->race->first.kind == BY_GPU_COMM;
    edit_before(&gap->repairer->edits, gap->second,
                draft_format(draft, "wait %s%s%s", handle, on_stream(draft, gap->later),
                             needs_sync ? "; sync stream=main" : ""));
    propose(gap->repairer, (Repair){"wait", REPAIR_KEEPS_WORK,
                                    draft_format(draft, "Wait for %s before %s is touched", handle, gap->buffer),
                                    draft_format(draft, "%s.wait()%s", handle,
                                                 needs_sync ? "; torch.cuda.current_stream().synchronize()"
                                                 : *on_stream(draft, gap->later)
                                                     ? draft_format(draft, ", under torch.cuda.stream(%s)", gap->later)
                                                     : "")});
}

static void order_streams(const Gap *gap) {
    Draft *draft = gap->draft;
    Edits *edits = &gap->repairer->edits;
    const char *earlier = stream_in_python(gap->earlier);
    const char *later = stream_in_python(gap->later);
    edit_before(edits, gap->second,
                draft_format(draft, "wait_stream %s%s", gap->earlier, on_stream(draft, gap->later)));
    propose(gap->repairer, (Repair){"wait_stream", REPAIR_KEEPS_WORK,
                                    draft_format(draft, "Make stream %s wait for stream %s", gap->later, gap->earlier),
                                    draft_format(draft, "%s.wait_stream(%s)", later, earlier)});

    const char *event = unused_name(draft, draft_format(draft, "%s_done", gap->buffer));
    edit_after(edits, gap->first, draft_format(draft, "record %s%s", event, on_stream(draft, gap->earlier)));
    edit_before(edits, gap->second, draft_format(draft, "wait_event %s%s", event, on_stream(draft, gap->later)));
    propose(gap->repairer,
            (Repair){"wait_event", REPAIR_KEEPS_WORK,
                     draft_format(draft, "Make stream %s wait for an event that follows the first access", gap->later),
                     draft_format(draft, "%s.record(%s); %s.wait_event(%s)", event, earlier, later, event)});
}

// An event's wait that is issued before its record does nothing, and may only be in the wrong place.
static void move_early_wait(const Gap *gap) {
    Draft *draft = gap->draft;
    for (int wait = gap->first; (wait = sibling(draft, wait, -1)) != NONE;) {
        if (is_a(draft, wait, "wait_event") && parent_of(draft, wait) == parent_of(draft, gap->second)) {
            edit_remove(&gap->repairer->edits, wait);
            edit_before(&gap->repairer->edits, gap->second, clause_text(draft, wait));
            propose(gap->repairer, (Repair){"move_wait", REPAIR_KEEPS_WORK,
                                            draft_format(draft, "Wait for %s only after it has been recorded",
                                                         clause_name(draft, wait)),
                                            "stream.wait_event(event), after event.record()"});
            return;
        }
    }
}

static void free_later(const Gap *gap) {
    int use = gap->second;
    while (use != NONE && parent_of(gap->draft, use) != parent_of(gap->draft, gap->first)) {
        use = parent_of(gap->draft, use);
    }
    if (use != NONE && use > gap->first) {
        edit_remove(&gap->repairer->edits, gap->first);
        edit_after(&gap->repairer->edits, use, clause_text(gap->draft, gap->first));
    }
    propose(gap->repairer, (Repair){"free_later", REPAIR_KEEPS_WORK,
                                    draft_format(gap->draft, "Keep %s until its last use has been issued", gap->buffer),
                                    draft_format(gap->draft, "del %s, after the last use", gap->buffer)});
}

static void record_stream(const Gap *gap, int free_clause) {
    Draft *draft = gap->draft;
    if (free_clause != NONE) {
        edit_before(&gap->repairer->edits, free_clause,
                    draft_format(draft, "record_stream %s stream=%s", gap->buffer, gap->earlier));
    }
    propose(gap->repairer,
            (Repair){"record_stream", REPAIR_KEEPS_WORK,
                     draft_format(draft, "Tell the allocator that stream %s uses %s", gap->earlier, gap->buffer),
                     draft_format(draft, "%s.record_stream(%s)", gap->buffer, stream_in_python(gap->earlier))});
}

static void synchronise(const Gap *gap) {
    Draft *draft = gap->draft;
    edit_before(&gap->repairer->edits, gap->second, draft_format(draft, "sync stream=%s", gap->earlier));
    propose(gap->repairer,
            (Repair){"sync", REPAIR_KEEPS_WORK, draft_format(draft, "Make the host wait for stream %s", gap->earlier),
                     draft_format(draft, "%s.synchronize()", stream_in_python(gap->earlier))});
}

static void lock_both(const Gap *gap) {
    Draft *draft = gap->draft;
    const char *lock = unused_name(draft, draft_format(draft, "%s_lock", gap->buffer));
    int clauses[] = {gap->first, gap->second};
    for (int i = 0; i < 1 + (gap->first != gap->second); i++) {
        edit_replace(&gap->repairer->edits, clauses[i],
                     draft_format(draft, "lock %s { %s }", lock, clause_text(draft, clauses[i])));
    }
    propose(gap->repairer, (Repair){"lock", REPAIR_KEEPS_WORK, "Take one lock around both accesses",
                                    draft_format(draft, "with %s:, a threading.Lock()", lock)});
}

static const char *stream_of(const Schedule *schedule, const Access *access) {
    return access->stream == NONE ? NULL : schedule->streams.items[access->stream];
}

void propose_for_races(Repairer *repairer) {
    const Race *race = repairer->finding->race;
    if (!race) {
        return;
    }
    const Schedule *schedule = repairer->schedule;
    Gap gap = {repairer,
               repairer->draft,
               race,
               schedule->buffers.items[race->buffer],
               clause_of(repairer, race->first.site),
               clause_of(repairer, race->second.site),
               stream_of(schedule, &race->first),
               stream_of(schedule, &race->second)};
    if (gap.first == NONE || gap.second == NONE) {
        return;
    }
    if (race->kind == RACE_USED_FREED) {
        free_later(&gap);
        return;
    }
    if (gap.earlier && race->kind != RACE_UNORDERED) {
        record_stream(&gap, race->kind == RACE_REUSED ? clause_of(repairer, race->first.freed_at) : gap.second);
    }
    if (race->first.event != NONE) {
        wait_for_handle(&gap);
    } else if (gap.earlier && gap.later) {
        move_early_wait(&gap);
        order_streams(&gap);
    } else if (gap.earlier) {
        synchronise(&gap);
    } else if (race->first.thread != race->second.thread) {
        lock_both(&gap);
    }
}
