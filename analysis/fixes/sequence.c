// Repairs that put operations in another order, or add a barrier.
#include "analysis/fixes/repairs.h"

static bool meets_others(const Draft *draft, int clause) {
    return communicates(draft, clause) || is_a(draft, clause, "destroy");
}

static void swap_with_neighbour(Repairer *repairer, int clause, int direction) {
    Draft *draft = repairer->draft;
    int other = sibling(draft, clause, direction);
    while (other != NONE && !meets_others(draft, other)) {
        other = sibling(draft, other, direction);
    }
    if (other == NONE || is_a(draft, parent_of(draft, clause), "any_order")) {
        return;
    }
    bool destroys = is_a(draft, clause, "destroy");
    bool across = strcmp(on_group_of(draft, clause), on_group_of(draft, other)) != 0;
    edit_replace(&repairer->edits, clause, clause_text(draft, other));
    edit_replace(&repairer->edits, other, clause_text(draft, clause));
    propose(repairer, (Repair){"order", REPAIR_KEEPS_WORK,
                               destroys ? "Destroy the groups in one order on every rank"
                               : across ? "Use the groups in one order on every rank"
                                        : "Issue the operations in an order on which the ranks agree",
                               destroys ? "dist.destroy_process_group(group), in the order of their creation"
                                        : "the same calls, in this order"});
}

static void fix_order(Repairer *repairer, int any_order) {
    if (any_order == NONE) {
        return;
    }
    int keyword = branch_of(repairer->draft, any_order, 0)->first;
    // A model's branches are no statements, and have repairs of their own.
    if (enclosing(repairer->draft, any_order, "model") == NONE) {
        edit_words(&repairer->edits, keyword, keyword + 1, "do");
    }
    propose(repairer,
            (Repair){"fixed_order", REPAIR_KEEPS_WORK, "Run these in one order on every rank",
                     "a loop over sorted(names), or one dist call for all the tensors; not hooks that fire as "
                     "each is ready"});
}

static void add_barriers(Repairer *repairer, int clause, bool after) {
    Draft *draft = repairer->draft;
    for (; clause != NONE; clause = parent_of(draft, clause)) {
        (after ? edit_after : edit_before)(&repairer->edits, clause, "barrier");
        propose(repairer,
                (Repair){"barrier", REPAIR_KEEPS_WORK, "Put a barrier between the two points", "dist.barrier()"});
    }
}

static void propose_for_order(Repairer *repairer) {
    const Finding *finding = repairer->finding;
    vec_each (row, &finding->rows) {
        int mark = clause_of(repairer, row->site);
        bool is_late = ranks_contain(&finding->absent, row->ranks.items[0]);
        if (is_a(repairer->draft, mark, "mark") && !is_late) {
            edit_before(&repairer->edits, mark, "sync stream=main");
            propose(repairer,
                    (Repair){"sync", REPAIR_KEEPS_WORK, "Make the host wait for the collective before it goes on",
                             "torch.cuda.current_stream().synchronize()"});
        }
        if (is_a(repairer->draft, mark, "mark")) {
            add_barriers(repairer, mark, is_late);
        }
    }
}

// A batch among some members blocks if it is the group's first operation.
static void use_group_first(Repairer *repairer, int clause) {
    Draft *draft = repairer->draft;
    const char *barrier = draft_format(draft, "barrier%s", on_group_of(draft, clause));
    while (parent_of(draft, clause) != NONE) {
        clause = parent_of(draft, clause);
    }
    edit_before(&repairer->edits, clause, barrier);
    propose(repairer, (Repair){"first_barrier", REPAIR_KEEPS_WORK, "Make the group's communicator with a barrier first",
                               "dist.barrier(group), on all its members"});
}

void propose_for_sequence(Repairer *repairer) {
    const Draft *draft = repairer->draft;
    vec_each (clause, &repairer->story) {
        fix_order(repairer, enclosing(draft, *clause, "any_order"));
    }
    if (repairer->finding->kind == FINDING_ORDER) {
        propose_for_order(repairer);
    }
    if (!is_hang(repairer->finding)) {
        return;
    }
    vec_each (site, &repairer->clauses) {
        bool batched = is_a(draft, parent_of(draft, *site), "batch");
        int clause = batched ? parent_of(draft, *site) : *site;
        if (meets_others(draft, clause) && repairer->finding->kind != FINDING_MISSING_COLLECTIVE) {
            swap_with_neighbour(repairer, clause, 1);
            swap_with_neighbour(repairer, clause, -1);
            if (is_a(draft, parent_of(draft, clause), "if")) {
                swap_with_neighbour(repairer, parent_of(draft, clause), 1);
                swap_with_neighbour(repairer, parent_of(draft, clause), -1);
            }
        }
        if (is_a(draft, clause, "batch") && repairer->schedule->settings.init == INIT_LAZY) {
            use_group_first(repairer, clause);
        }
    }
}
