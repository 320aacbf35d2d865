#include "analysis/fixes/repairs.h"

void propose(Workshop *workshop, Repair repair) {
    if (workshop->edits.list.count) {
        vec_push(&workshop->proposals, (Proposal){repair, workshop->edits});
    }
    workshop->edits = (Edits){.draft = workshop->draft};
}

const char *on_stream(Draft *draft, const char *stream) {
    return stream && strcmp(stream, "main") != 0 ? draft_format(draft, " stream=%s", stream) : "";
}

const char *on_group_of(Draft *draft, int clause) {
    int parent = parent_of(draft, clause);
    const char *group = option_text(draft, is_a(draft, parent, "batch") ? parent : clause, "group");
    return group ? draft_format(draft, " group=%s", group) : "";
}
