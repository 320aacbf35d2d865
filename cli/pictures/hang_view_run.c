// The hang view of a simulated run, from its unfinished spans.
#include "analysis/recordings/recording.h"
#include "cli/pictures/hang_view.h"

typedef struct {
    Operation model;
    bool is_seen, differs, is_open;
} MeetingFacts;

typedef VEC(const Span *) SpanList;

// A send and its receive are of two kinds, and name each other.
static Operation comparable(const Span *span) {
    Operation operation = span->operation;
    if (is_message(operation.kind)) {
        operation.kind = OP_SEND;
        operation.peer = NONE;
    }
    return operation;
}

static MeetingFacts *survey_meetings(const Scene *scene) {
    MeetingFacts *meetings = memory_zeroed(scene->meetings + 1, sizeof(MeetingFacts));
    vec_each (span, &scene->spans) {
        MeetingFacts *facts = &meetings[span->meeting];
        facts->is_open |= span->meeting && span->start != NONE && span->end == NONE;
        if (span->kind == SPAN_OPERATION) {
            Operation operation = comparable(span);
            facts->model = facts->is_seen ? facts->model : operation;
            facts->is_seen = true;
            facts->differs |= operation_difference(&facts->model, &operation) != NO_DIFFERENCE;
            operation_absorb(&facts->model, &operation);
        }
    }
    return meetings;
}

static ShownCall call_of(const Scene *scene, const Span *span, const MeetingFacts *meetings) {
    return (ShownCall){.operation = span->operation,
                       .number = span->number,
                       .group = &scene->schedule->groups.items[span->group],
                       .state = span->end != NONE     ? CALL_DONE
                                : span->start != NONE ? CALL_UNFINISHED
                                                      : CALL_QUEUED,
                       .is_set_up = span->kind == SPAN_SET_UP,
                       .differs = meetings[span->meeting].differs};
}

static void add_rank(HangView *hang_view, int rank, const MeetingFacts *meetings) {
    const Scene *scene = hang_view->scene;
    Spans spans = spans_of(scene, rank);
    ShownCalls calls = {0};
    size_t at = SIZE_MAX;
    bool is_blocked = false;
    vec_each (span, &spans) {
        is_blocked |= span->end == NONE;
        if (span->kind == SPAN_OPERATION || (span->kind == SPAN_SET_UP && span->end == NONE)) {
            ShownCall call = call_of(scene, span, meetings);
            at = call.differs || call.state != CALL_DONE ? MIN(at, calls.count) : at;
            vec_push(&calls, call);
        }
    }
    Phrase ending = scene->schedule->endings ? describe_ending(&scene->schedule->endings[rank])
                    : is_blocked             ? phrase("gets no further")
                                             : phrase("issues nothing more");
    hang_view_add_rank(hang_view, rank, &calls, MIN(at, calls.count), ending.text);
    vec_free(&calls);
}

// `sides` are those of one meeting that have started, by rank.
static void add_blockage(HangView *hang_view, const Span *const *sides, size_t count, const MeetingFacts *meetings) {
    const Span *first = sides[0];
    const Group *group = &hang_view->scene->schedule->groups.items[first->group];
    Blockage *blockage = hang_view_add_blockage(hang_view, group->name);
    blockage->differs = meetings[first->meeting].differs;
    Ranks present = {0};
    for (size_t i = 0; i < count; i++) {
        vec_push(&present, sides[i]->rank);
        if (sides[i]->end == NONE || blockage->differs) {
            ShownCall call = call_of(hang_view->scene, sides[i], meetings);
            hang_view_add_side(hang_view, sides[i]->rank, call_name(&call).text, call.operation.site);
        }
        if (sides[i]->end == NONE && sides[i]->awaited != NONE) {
            vec_push(&blockage->absent, sides[i]->awaited);
        }
    }
    OpKind kind = first->operation.kind;
    bool needs_all = first->kind == SPAN_SET_UP ? !is_message(kind) : needs_everyone(kind);
    for (int member = 0; needs_all && member < group->size; member++) {
        if (!ranks_contain(&present, group->members[member])) {
            vec_push(&blockage->absent, group->members[member]);
        }
    }
    ranks_tidy(&blockage->absent);
    vec_free(&present);
}

static int compare_meetings(const void *left, const void *right) {
    const Span *a = *(const Span *const *)left;
    const Span *b = *(const Span *const *)right;
    return a->meeting != b->meeting ? ORDER(a->meeting, b->meeting) : ORDER(a->rank, b->rank);
}

void hang_view_of_run(HangView *hang_view) {
    const Scene *scene = hang_view->scene;
    MeetingFacts *meetings = survey_meetings(scene);
    for (int rank = 0; rank < scene->schedule->world; rank++) {
        add_rank(hang_view, rank, meetings);
    }
    SpanList sides = {0};
    vec_each (span, &scene->spans) {
        const MeetingFacts *facts = &meetings[span->meeting];
        if ((facts->is_open || facts->differs) && span->start != NONE) {
            vec_push(&sides, span);
        }
    }
    vec_sort(&sides, compare_meetings);
    for (size_t first = 0, end = 0; first < sides.count; first = end) {
        while (end < sides.count && sides.items[end]->meeting == sides.items[first]->meeting) {
            end++;
        }
        add_blockage(hang_view, sides.items + first, end - first, meetings);
    }
    vec_free(&sides);
    free(meetings);
}
