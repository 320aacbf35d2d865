// Operations that meet and differ.
#include "analysis/standstill/diagnosis.h"

Difference gathering_difference(const Gathering *gathering) {
    Operation model = {.kind = OP_OTHER};
    Difference first = NO_DIFFERENCE;
    bool has_barrier = false;
    for (int i = 0; gathering->kind <= MEET_MESSAGE && i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (attendee->has_operation) {
            Difference difference = operation_difference(&model, &attendee->operation);
            first = MIN(first, difference);
            has_barrier |= attendee->operation.kind == OP_BARRIER;
            operation_absorb(&model, &attendee->operation);
        }
    }
    return has_barrier && first < DIFFERENT_LABEL ? DIFFERENT_OP : first;
}

// A rank with no label, or with a root that was not recorded, is on nobody's side.
static bool has_vote(const Attendee *attendee, Difference difference) {
    return attendee->has_operation && (difference != DIFFERENT_LABEL || attendee->operation.label) &&
           (difference != DIFFERENT_ROOT || attendee->operation.peer != NONE);
}

// Alike in `field`, and in those that are reported before it.
static bool alike(const Attendee *a, const Attendee *b, Difference field) {
    return operation_difference(&a->operation, &b->operation) > field;
}

// Boyer and Moore's vote: if there is a strict majority, this is one of it.
static const Attendee *leading_side(const Gathering *gathering, Difference difference, Difference field) {
    const Attendee *leader = first_issuer(gathering);
    int lead = 0;
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (has_vote(attendee, difference)) {
            leader = lead ? leader : attendee;
            lead += alike(leader, attendee, field) ? 1 : -1;
        }
    }
    return leader;
}

typedef struct {
    const Attendee *leader, *dissenter;
    Ranks agreeing, dissenting;
    Ranks like_leader, like_dissenter; // Those whose call reads the same.
    Ranks absent;                      // In a schedule, where absence is certain.
} Vote;

static bool reads_alike(const Attendee *a, const Attendee *b, Difference difference) {
    return a->operation.kind == b->operation.kind && alike(a, b, MAX(difference, DIFFERENT_REDUCE_OP));
}

static Vote take_vote(const Diagnosis *diagnosis, const Gathering *gathering, Difference difference, Difference field) {
    Vote vote = {.leader = leading_side(gathering, difference, field)};
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (attendee->presence == PRESENCE_NEVER && !diagnosis->schedule->recorded) {
            vec_push(&vote.absent, attendee->rank);
        }
        if (!has_vote(attendee, difference)) {
            continue;
        }
        bool agrees = alike(vote.leader, attendee, field);
        vote.dissenter = vote.dissenter || agrees ? vote.dissenter : attendee;
        vec_push(agrees ? &vote.agreeing : &vote.dissenting, attendee->rank);
        if (reads_alike(agrees ? vote.leader : vote.dissenter, attendee, difference)) {
            vec_push(agrees ? &vote.like_leader : &vote.like_dissenter, attendee->rank);
        }
    }
    vote.dissenter = vote.dissenter ? vote.dissenter : vote.leader;
    ranks_tidy(&vote.like_leader);
    ranks_tidy(&vote.like_dissenter);
    ranks_tidy(&vote.absent);
    return vote;
}

static void vote_free(Vote *vote) {
    vec_free(&vote->agreeing);
    vec_free(&vote->dissenting);
    vec_free(&vote->like_leader);
    vec_free(&vote->like_dissenter);
    vec_free(&vote->absent);
}

static Ranks culprits_of(const Vote *vote, const Gathering *gathering, bool recorded) {
    Ranks culprits = {0};
    size_t voters = vote->agreeing.count + vote->dissenting.count + vote->absent.count;
    // A narrow lead among the few ranks that left a dump says little about the rest.
    bool representative =
        !recorded || 2 * voters > (size_t)gathering->size || vote->agreeing.count >= 3 * vote->dissenting.count;
    if (2 * vote->absent.count > voters) {
        ranks_add_all(&culprits, &vote->agreeing);
        ranks_add_all(&culprits, &vote->dissenting);
        return culprits;
    }
    if (2 * vote->agreeing.count > voters && representative) {
        ranks_add_all(&culprits, &vote->dissenting);
    }
    ranks_add_all(&culprits, &vote->absent);
    return culprits;
}

static const char *wrapper_advice(const Attendee *usual, const Attendee *odd) {
    if (issued_by(odd, ISSUER_DDP_BUFFERS) && !issued_by(usual, ISSUER_DDP_BUFFERS)) {
        return "A forward pass through the DDP wrapper broadcasts the model's buffers, even in eval() and under "
               "no_grad(). Where only some ranks run the model, call model.module(...) instead.";
    }
    if (issued_by(odd, ISSUER_FSDP) != issued_by(usual, ISSUER_FSDP)) {
        return "FSDP communicates in every forward and backward pass and in state_dict(), so every rank must run each "
               "of them, evaluation and checkpoints included.";
    }
    if (issued_by(odd, ISSUER_BACKWARD) != issued_by(usual, ISSUER_BACKWARD)) {
        return "One side is a gradient reduction in backward() and the other is not. Either a rank calls a collective "
               "of its own, as for logging, or it skipped a backward pass or a part of the graph, perhaps some steps "
               "ago. Agree on such branches first, with an all_reduce of the flag.";
    }
    if (issued_by(odd, ISSUER_SYNC_BN) || issued_by(usual, ISSUER_SYNC_BN)) {
        return "SyncBatchNorm communicates in training mode, so every rank must run the same layers in the same order.";
    }
    return NULL;
}

const char *mismatch_advice(const Attendee *usual, const Attendee *odd, Difference difference) {
    const Site *a = usual->operation.site;
    const Site *b = odd->operation.site;
    bool apart = a && b && !on_same_line(a, b);
    const char *wrapper = difference <= DIFFERENT_DTYPE ? wrapper_advice(usual, odd) : NULL;
    if (wrapper) {
        return wrapper;
    }
    switch (difference) {
    case DIFFERENT_OP:
        return "Every member of a group must call the same collectives in the same order. Find the branch that only "
               "some ranks take, and move the collective out of it or make all ranks take it.";
    case DIFFERENT_SIZE:
        return apart && a->function
                   ? "These are different calls that met each other. Find the branch that only some ranks take, and "
                     "make all ranks call the same collectives in the same order."
                   : "Give the tensor the same size on every rank: fix the size in advance, or agree on it first and "
                     "pad. If these are different tensors, the ranks go through them in different orders.";
    case DIFFERENT_DTYPE:
        return "Cast the tensor to one dtype on every rank. Where the byte counts agree, nothing hangs and the results "
               "are garbage.";
    case DIFFERENT_ROOT:
        return "Pass the same src or dst on every rank. It is a global rank, also in a subgroup.";
    case DIFFERENT_REDUCE_OP:
        return "Pass the same ReduceOp on every rank. Nothing hangs here; the results are silently wrong.";
    default:
        return "The shapes agree, so nothing hangs here and the data is silently crossed. Issue these in one order on "
               "every rank, for instance by sorted name, and skip none.";
    }
}

void explain_mismatch(const Diagnosis *diagnosis, Gathering *gathering) {
    Difference difference = gathering_difference(gathering);
    bool recorded = diagnosis->schedule->recorded != NULL;
    Vote vote = take_vote(diagnosis, gathering, difference, MAX(difference, DIFFERENT_REDUCE_OP));
    Ranks culprits = culprits_of(&vote, gathering, recorded);
    if (!culprits.count) {
        // No one call has a majority, but a majority may still agree on what is reported.
        vote_free(&vote);
        vote = take_vote(diagnosis, gathering, difference, difference);
        culprits = culprits_of(&vote, gathering, recorded);
    }
    Finding *finding = finding_about(diagnosis, (FindingKind)difference, gathering, culprits);
    Phrase ending = phrase("%s", finding->culprits.count ? "" : "; no majority shows which is right");
    if (vote.absent.count) {
        ending =
            phrase(", and %s never %s", ranks_phrase(&vote.absent).text, ranks_agree(&vote.absent, "comes", "come"));
    }
    finding->message = report_text(
        diagnosis->report, "%s %s %s where %s %s %s%s", ranks_phrase(&vote.like_dissenter).text,
        ranks_agree(&vote.like_dissenter, "calls", "call"), describe_side(diagnosis, gathering, vote.dissenter).text,
        ranks_phrase(&vote.like_leader).text, ranks_agree(&vote.like_leader, "calls", "call"),
        describe_side(diagnosis, gathering, vote.leader).text, ending.text);
    finding->advice = mismatch_advice(vote.leader, vote.dissenter, difference);
    vote_free(&vote);
}
