// Repairs for threads that get ahead of each other, or wait for each other.
#include "analysis/fixes/repairs.h"

// The words after a group's name, less its backend.
static const char *members_of(Draft *draft, const char *group) {
    vec_each (clause, &draft->outline.top) {
        if (group && is_a(draft, *clause, "group") && strcmp(clause_name(draft, *clause), group) == 0) {
            const Branch *words = branch_of(draft, *clause, 0);
            int backend = option_word(draft, *clause, "backend");
            return draft_text(draft, extent_of_words(draft, words->first + 2, backend == NONE ? words->end : backend));
        }
    }
    return "= all";
}

static bool shares_group(Draft *draft, int clause, int operation) {
    return (communicates(draft, clause) || is_a(draft, clause, "model")) &&
           !is_a(draft, parent_of(draft, clause), "batch") && same_option(draft, clause, operation, "group");
}

static bool has_own_group(Draft *draft, int thread, int operation) {
    for (int clause = 0; (size_t)clause < draft->outline.clauses.count; clause++) {
        if (!is_inside(draft, clause, thread) && shares_group(draft, clause, operation)) {
            return false;
        }
    }
    return true;
}

static void give_own_group(Repairer *repairer, int thread, int operation, bool on_gloo) {
    Draft *draft = repairer->draft;
    const char *shared = option_text(draft, operation, "group");
    const char *own = unused_name(draft, draft_format(draft, "%s_group", clause_name(draft, thread)));
    edit_declare(&repairer->edits,
                 draft_format(draft, "group %s %s%s", own, members_of(draft, shared), on_gloo ? " backend=gloo" : ""));
    for (int clause = thread + 1; (size_t)clause < draft->outline.clauses.count && is_inside(draft, clause, thread);
         clause++) {
        if (shares_group(draft, clause, operation)) {
            edit_option(&repairer->edits, clause, "group", own);
        }
    }
    propose(repairer, (Repair){"own_group", REPAIR_KEEPS_WORK,
                               draft_format(draft, "Give thread %s a group of its own%s", clause_name(draft, thread),
                                            on_gloo ? ", on Gloo" : ""),
                               draft_format(draft, "%s = dist.new_group(%s) on every rank, and group=%s in the thread",
                                            own, on_gloo ? "backend=\"gloo\"" : "", own)});
}

// Before the statement that holds its rival, so that what lies between them still overlaps with it.
static void join_first(Repairer *repairer, int thread) {
    Draft *draft = repairer->draft;
    int before = NONE;
    for (int next = thread; before == NONE && (next = sibling(draft, next, 1)) != NONE;) {
        vec_each (clause, &repairer->clauses) {
            before = is_inside(draft, *clause, next) && !is_a(draft, next, "join") ? next : before;
        }
    }
    const char *name = clause_name(draft, thread);
    const char *join = draft_format(draft, "join %s", name);
    Repair repair = {"join", REPAIR_KEEPS_WORK, draft_format(draft, "Let thread %s finish first", name),
                     draft_format(draft, "%s.join()", name)};
    if (before != NONE) {
        edit_before(&repairer->edits, before, join);
        propose(repairer, repair);
    }
    edit_after(&repairer->edits, thread, join);
    propose(repairer, repair);
}

static void swap_locks(Repairer *repairer, int inner, int outer) {
    Draft *draft = repairer->draft;
    int words[] = {branch_of(draft, inner, 0)->first + 1, branch_of(draft, outer, 0)->first + 1};
    edit_words(&repairer->edits, words[0], words[0] + 1, clause_name(draft, outer));
    edit_words(&repairer->edits, words[1], words[1] + 1, clause_name(draft, inner));
    propose(repairer,
            (Repair){"lock_order", REPAIR_KEEPS_WORK, "Take the locks in one order in every thread",
                     draft_format(draft, "with %s, %s:", clause_name(draft, inner), clause_name(draft, outer))});
}

static bool can_block(const Draft *draft, int clause) {
    return communicates(draft, clause) || is_a(draft, clause, "sync") || is_a(draft, clause, "wait") ||
           is_a(draft, clause, "join") || is_a(draft, clause, "lock");
}

// The one that holds the lock is not in the finding, so each block of that lock is tried.
static void block_outside(Repairer *repairer, const char *name) {
    Draft *draft = repairer->draft;
    for (int lock = (int)draft->outline.clauses.count - 1; lock >= 0; lock--) {
        if (!is_a(draft, lock, "lock") || strcmp(clause_name(draft, lock), name) != 0) {
            continue;
        }
        const IntVec *children = &branch_of(draft, lock, 0)->children;
        if (!children->count || !can_block(draft, vec_last(children))) {
            continue;
        }
        if (children->count == 1) {
            edit_unwrap(&repairer->edits, lock, 0);
        } else {
            edit_remove(&repairer->edits, vec_last(children));
            edit_after(&repairer->edits, lock, clause_text(draft, vec_last(children)));
        }
        propose(repairer, (Repair){"release_lock", REPAIR_KEEPS_WORK,
                                   draft_format(draft, "Do not hold lock %s across a call that blocks", name),
                                   draft_format(draft, "the call outside 'with %s:'", name)});
    }
}

static void propose_around(Repairer *repairer, int clause) {
    Draft *draft = repairer->draft;
    int thread = enclosing(draft, clause, "thread");
    int operation = is_a(draft, parent_of(draft, clause), "batch") ? parent_of(draft, clause) : clause;
    if (thread != NONE && is_hang(repairer->finding) && communicates(draft, operation) &&
        !has_own_group(draft, thread, operation)) {
        give_own_group(repairer, thread, operation, false);
        give_own_group(repairer, thread, operation, true);
    }
    if (is_a(draft, clause, "lock") && repairer->finding->kind == FINDING_CYCLE) {
        if (enclosing(draft, clause, "lock") != NONE) {
            swap_locks(repairer, clause, enclosing(draft, clause, "lock"));
        }
        block_outside(repairer, clause_name(draft, clause));
    }
    if (thread != NONE) {
        join_first(repairer, thread);
    }
}

void propose_for_threads(Repairer *repairer) {
    vec_each (clause, &repairer->clauses) {
        propose_around(repairer, *clause);
    }
    vec_each (clause, &repairer->story) {
        propose_around(repairer, *clause);
    }
}
