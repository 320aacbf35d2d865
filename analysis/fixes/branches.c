// Repairs for branches that only some ranks take.
#include "analysis/fixes/repairs.h"

// What it takes to agree: the flag's reduction, and reading it on the host.
static const char AGREEMENT[] = "all_reduce 4 op=max label=\"agree\"; sync stream=main";
static const char AGREEMENT_IN_PYTHON[] = "dist.all_reduce(flag, op=dist.ReduceOp.MAX), then if flag.item():";

static void agree_on_chance(Repairer *repairer, int clause) {
    const Draft *draft = repairer->draft;
    for (int with_flag = 1; with_flag >= 0; with_flag--) {
        for (int branch = 0; branch < branch_count(draft, clause); branch++) {
            const Branch *words = branch_of(draft, clause, branch);
            if (word_is(&draft->outline, words->first, "maybe") && !word_is(&draft->outline, words->end - 1, "same")) {
                edit_append(&repairer->edits, clause, branch, "same");
            }
        }
        if (with_flag && repairer->edits.list.count) {
            edit_before(&repairer->edits, clause, AGREEMENT);
        }
        propose(repairer,
                (Repair){"agree", REPAIR_KEEPS_WORK, "Agree on the branch",
                         with_flag ? AGREEMENT_IN_PYTHON
                                   : "a condition that is equal on all ranks, as from a generator with one seed"});
    }
}

static bool mentions_rank(const Draft *draft, int first, int end) {
    while (first < end && !word_is(&draft->outline, first, "rank")) {
        first++;
    }
    return first < end;
}

static bool ranks_can_part(const Draft *draft, int clause) {
    bool can = false;
    for (int branch = 0;
         (is_a(draft, clause, "if") || is_a(draft, clause, "maybe")) && branch < branch_count(draft, clause);
         branch++) {
        const Branch *words = branch_of(draft, clause, branch);
        can |= mentions_rank(draft, words->first, words->end) ||
               (word_is(&draft->outline, words->first, "maybe") && !word_is(&draft->outline, words->end - 1, "same"));
    }
    return can;
}

// `rank == 3 and i == 17` gives `i == 17`. NULL if the condition is no such conjunction, and empty if nothing is left.
static const char *condition_without_rank(Draft *draft, const Branch *words) {
    const Outline *outline = &draft->outline;
    const char *rest = "";
    for (int first = words->first + 1, word = first, depth = 0; word <= words->end; word++) {
        depth += word_is(outline, word, "(") - word_is(outline, word, ")");
        if (!depth && word_is(outline, word, "or")) {
            return NULL;
        }
        if (word == words->end || (!depth && word_is(outline, word, "and"))) {
            if (!mentions_rank(draft, first, word)) {
                rest = draft_format(draft, "%s%s%s", rest, *rest ? " and " : "",
                                    draft_text(draft, extent_of_words(draft, first, word)));
            }
            first = word + 1;
        }
    }
    return rest;
}

static void agree_on_condition(Repairer *repairer, int clause) {
    Draft *draft = repairer->draft;
    const Branch *words = branch_of(draft, clause, 0);
    const char *condition = is_a(draft, clause, "if") ? condition_without_rank(draft, words) : NULL;
    if (condition && *condition) {
        edit_before(&repairer->edits, clause, AGREEMENT);
        edit_words(&repairer->edits, words->first + 1, words->end, condition);
        propose(repairer, (Repair){"agree", REPAIR_CHANGES_WORK, "Agree to stop, so that all ranks leave together",
                                   AGREEMENT_IN_PYTHON});
    }
    if (branch_count(draft, clause) == 1 && words->children.count && is_a(draft, vec_last(&words->children), "exit")) {
        edit_remove(&repairer->edits, clause);
        propose(repairer, (Repair){"stay", REPAIR_LAST_RESORT, "Let no rank leave alone",
                                   "no early return on one rank; after an error, end the whole job"});
    }
}

// It decides whether an operation is issued, or whether the rank goes on.
static bool steers_operations(const Draft *draft, int outer, bool *exits) {
    bool steers = false;
    for (int clause = outer; (size_t)clause < draft->outline.clauses.count && is_inside(draft, clause, outer);
         clause++) {
        *exits |= is_a(draft, clause, "exit");
        steers |= communicates(draft, clause) || is_a(draft, clause, "forward") || is_a(draft, clause, "backward");
    }
    return steers || *exits;
}

static bool any_steers(const Draft *draft, int clause, int direction) {
    while (clause != NONE && !steers_operations(draft, clause, &(bool){false})) {
        clause = sibling(draft, clause, direction);
    }
    return clause != NONE;
}

// To the side on which it passes no other operation.
static void hoist(Repairer *repairer, int clause, int branching) {
    Draft *draft = repairer->draft;
    bool first = sibling(draft, clause, -1) == NONE;
    if (first && sibling(draft, clause, 1) == NONE && branch_count(draft, branching) == 1) {
        edit_unwrap(&repairer->edits, branching, 0);
    } else if (first || !any_steers(draft, sibling(draft, clause, 1), 1)) {
        edit_remove(&repairer->edits, clause);
        (first ? edit_before : edit_after)(&repairer->edits, branching, clause_text(draft, clause));
    }
    OpKind kind = operation_of(draft, clause);
    propose(repairer,
            (Repair){"every_rank", REPAIR_CHANGES_WORK, "Let every rank take part",
                     op_info(kind)->reduces ? "the call outside the 'if'; a rank with nothing to add passes zeros"
                                            : "the call outside the 'if'"});
}

static void drop(Repairer *repairer, int clause, int branching) {
    const Draft *draft = repairer->draft;
    bool is_all = branch_count(draft, branching) == 1 && branch_of(draft, branching, 0)->children.count == 1;
    edit_remove(&repairer->edits, is_all ? branching : clause);
    propose(repairer, (Repair){"drop", REPAIR_CHANGES_WORK,
                               "Leave out the call that the other ranks do not make, if nothing needs it",
                               "no dist call in this branch; use the rank's own value"});
}

static bool is_minority_call(const Repairer *repairer, int clause) {
    vec_each (row, &repairer->finding->rows) {
        if (row->culprit && clause_of(repairer, row->site) == clause) {
            return true;
        }
    }
    return false;
}

static void propose_around(Repairer *repairer, int clause) {
    const Draft *draft = repairer->draft;
    for (int outer = parent_of(draft, clause); outer != NONE; clause = outer, outer = parent_of(draft, outer)) {
        if (!ranks_can_part(draft, outer)) {
            continue;
        }
        agree_on_chance(repairer, outer);
        hoist(repairer, clause, outer);
        if (communicates(draft, clause) && is_minority_call(repairer, clause)) {
            drop(repairer, clause, outer);
        }
        // The last branch is the usual way, as a rule.
        for (int branch = branch_count(draft, outer) - 1; branch >= 0 && branch_count(draft, outer) > 1; branch--) {
            const IntVec *kept = &branch_of(draft, outer, branch)->children;
            if (kept->count && any_steers(draft, kept->items[0], 1)) {
                edit_unwrap(&repairer->edits, outer, branch);
            }
            propose(repairer, (Repair){"same_branch", REPAIR_LAST_RESORT,
                                       "Let every rank take one branch, and leave out what the others hold",
                                       "no 'if' around these calls"});
        }
    }
}

void propose_for_branches(Repairer *repairer) {
    const Draft *draft = repairer->draft;
    if (!is_hang(repairer->finding)) {
        return;
    }
    vec_each (clause, &repairer->story) {
        if (ranks_can_part(draft, *clause)) {
            agree_on_chance(repairer, *clause);
        }
    }
    vec_each (clause, &repairer->clauses) {
        propose_around(repairer, *clause);
    }
    // A branch shows in no finding when a rank leaves through it, or when what it skips is only missed later.
    for (int clause = 0; (size_t)clause < draft->outline.clauses.count; clause++) {
        bool exits = false;
        if (!ranks_can_part(draft, clause) || !steers_operations(draft, clause, &exits)) {
            continue;
        }
        if (exits) {
            agree_on_condition(repairer, clause);
        } else if (branch_of(draft, clause, 0)->children.count == 1) {
            hoist(repairer, branch_of(draft, clause, 0)->children.items[0], clause);
        }
    }
}
