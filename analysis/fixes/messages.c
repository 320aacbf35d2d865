// Repairs for sends and receives.
#include "analysis/fixes/repairs.h"

static const char *const BATCH_OPTIONS[] = {"group", "stream", "async", NULL};

static bool is_lone_message(const Draft *draft, int clause) {
    return is_message(operation_of(draft, clause)) && !is_a(draft, parent_of(draft, clause), "batch");
}

// Messages with different handles stay apart, since each handle must still be there to wait for.
static bool can_share_batch(Draft *draft, int a, int b) {
    return is_lone_message(draft, b) && !is_a(draft, parent_of(draft, b), "any_order") &&
           same_option(draft, a, b, "group") && same_option(draft, a, b, "stream") &&
           (same_option(draft, a, b, "async") || !option_text(draft, b, "async") || !option_text(draft, a, "async"));
}

static void batch_run(Repairer *repairer, int first) {
    Draft *draft = repairer->draft;
    Text parts = {0};
    const char *handle = NULL;
    bool blocks = false;
    for (int clause = first; clause == first || can_share_batch(draft, first, clause);
         clause = sibling(draft, clause, 1)) {
        const char *own = option_text(draft, clause, "async");
        handle = own ? own : handle;
        blocks |= !own;
        text_add(&parts, "%s%s", parts.count ? "; " : "", text_without(draft, clause, BATCH_OPTIONS));
        if (clause != first) {
            edit_remove(&repairer->edits, clause);
        }
    }
    const char *stream = on_stream(draft, option_text(draft, first, "stream"));
    edit_replace(&repairer->edits, first,
                 draft_format(draft, "batch%s%s%s { %s }%s", on_group_of(draft, first), stream,
                              handle ? draft_format(draft, " async=%s", handle) : "", parts.items,
                              handle && blocks ? draft_format(draft, "; wait %s%s", handle, stream) : ""));
    vec_free(&parts);
}

// Both ends of a message must be batched, or they are on different communicators. So all of a group's are.
static void batch_messages(Repairer *repairer, int example) {
    Draft *draft = repairer->draft;
    const char *group = on_group_of(draft, example);
    int run = NONE;
    for (int clause = 0; (size_t)clause < draft->outline.clauses.count; clause++) {
        bool goes_on = run != NONE && sibling(draft, clause, -1) == clause - 1 && can_share_batch(draft, run, clause);
        if (!goes_on) {
            run = is_lone_message(draft, clause) && strcmp(on_group_of(draft, clause), group) == 0 ? clause : NONE;
        }
        if (run == clause) {
            batch_run(repairer, run);
        }
    }
    propose(repairer, (Repair){"batch", REPAIR_KEEPS_WORK, "Batch the sends and receives",
                               "dist.batch_isend_irecv([dist.P2POp(dist.isend, ...), dist.P2POp(dist.irecv, ...)])"});
}

static void match_ends(Repairer *repairer, const Row *row, const Row *other) {
    Draft *draft = repairer->draft;
    int clause = clause_of(repairer, row->site);
    int model = clause_of(repairer, other->site);
    if (clause == model || !is_lone_message(draft, clause) || !is_lone_message(draft, model)) {
        return;
    }
    if (!same_option(draft, clause, model, "group")) {
        edit_option(&repairer->edits, clause, "group", option_text(draft, model, "group"));
        propose(repairer, (Repair){"same_group", REPAIR_KEEPS_WORK, "Put both ends on one group",
                                   "the same group= in dist.send and dist.recv"});
    } else if (row->culprit) {
        bool sends = is_a(draft, clause, "send");
        int peer = other->ranks.items[0];
        edit_option(&repairer->edits, clause, sends ? "to" : "from", draft_format(draft, "%d", peer));
        propose(repairer,
                (Repair){"peer", REPAIR_CHANGES_WORK,
                         draft_format(draft, "Address rank %d, which waits for this message", peer),
                         draft_format(draft, sends ? "dist.send(tensor, dst=%d)" : "dist.recv(tensor, src=%d)", peer)});
    }
}

// Beside the message's own branch, or beside one further out.
static void add_other_end(Repairer *repairer, int clause, int rank, int peer) {
    Draft *draft = repairer->draft;
    bool sends = is_a(draft, clause, "send");
    int size = branch_of(draft, clause, 0)->first + 1;
    const char *end = draft_format(draft, "if rank == %d { %s %s %s=%d%s }", peer, sends ? "recv" : "send",
                                   draft_text(draft, extent_of_words(draft, size, word_after(&draft->outline, size))),
                                   sends ? "from" : "to", rank, on_group_of(draft, clause));
    for (int outer = clause; (outer = enclosing(draft, outer, "if")) != NONE;) {
        edit_after(&repairer->edits, outer, end);
        propose(repairer,
                (Repair){"other_end", REPAIR_CHANGES_WORK,
                         draft_format(draft, "Give rank %d the missing %s", peer, sends ? "recv" : "send"),
                         draft_format(draft, sends ? "dist.recv(tensor, src=%d)" : "dist.send(tensor, dst=%d)", rank)});
    }
}

void propose_for_messages(Repairer *repairer) {
    const Finding *finding = repairer->finding;
    if (finding->kind != FINDING_CYCLE && finding->kind != FINDING_P2P_UNMATCHED) {
        return;
    }
    vec_each (clause, &repairer->clauses) {
        if (is_message(operation_of(repairer->draft, *clause))) {
            batch_messages(repairer, *clause);
        }
    }
    for (size_t i = 0; finding->kind == FINDING_P2P_UNMATCHED && i < finding->rows.count; i++) {
        vec_each (other, &finding->rows) {
            match_ends(repairer, &finding->rows.items[i], other);
        }
    }
    if (finding->kind == FINDING_P2P_UNMATCHED && finding->waiting.count == 1 && finding->absent.count == 1 &&
        repairer->clauses.count == 1 && is_lone_message(repairer->draft, repairer->clauses.items[0])) {
        add_other_end(repairer, repairer->clauses.items[0], finding->waiting.items[0], finding->absent.items[0]);
    }
}
