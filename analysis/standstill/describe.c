// The words and rows that findings share.
#include <string.h>

#include "analysis/standstill/diagnosis.h"

static void add_size(Text *text, const Operation *operation, const Group *group) {
    const Dtype *dtype = dtype_info(operation->dtype);
    OpKind kind = operation->kind;
    if (kind == OP_BARRIER || kind == OP_OTHER || operation->bytes == SIZE_UNKNOWN) {
        return;
    }
    if (!operation->by_elements) {
        text_add(text, " %s", format_size(operation->bytes).text);
        if (operation->dtype != DTYPE_FLOAT32) {
            text_add(text, " dtype=%s", dtype->name);
        }
    } else if (!op_info(kind)->uneven) {
        // The user knows the tensor that each rank passed.
        int shares = takes_one_share(kind) || is_routed(kind, ROUTING_STAR) ? group->true_size : 1;
        text_add(text, " %s[%lld]", operation->dtype == DTYPE_UNKNOWN ? "" : dtype->name,
                 (long long)(operation->bytes / dtype->bytes / shares));
    }
}

Phrase describe_operation(const Operation *operation, const Group *group) {
    Text text = {0};
    bool unknown = operation->kind == OP_OTHER;
    text_add(&text, "%.60s", unknown && operation->label ? operation->label : op_info(operation->kind)->name);
    add_size(&text, operation, group);
    if (operation->peer != NONE) {
        const char *role = operation->kind == OP_SEND ? "to" : "from";
        text_add(&text, " %s=%d", is_message(operation->kind) ? role : "root", operation->peer);
    }
    if (operation->reduce != REDUCE_SUM) {
        text_add(&text, " op=%s", reduce_op_name(operation->reduce));
    }
    if (operation->label && !unknown) {
        text_add(&text, " \"%.60s\"", operation->label);
    }
    Phrase result = phrase("%s", text_string(&text));
    vec_free(&text);
    return result;
}

Phrase describe_side(const Diagnosis *diagnosis, const Gathering *gathering, const Attendee *attendee) {
    Phrase operation = describe_operation(&attendee->operation, gathering_group(diagnosis, gathering));
    switch (gathering->kind) {
    case MEET_SET_UP:
        return phrase("communicator set-up for %s", operation.text);
    case MEET_CONNECT:
        return phrase("first connection for %s", operation.text);
    case MEET_LEAVE:
        return phrase("destroy");
    default:
        return attendee->has_operation ? operation : phrase("a collective");
    }
}

Phrase describe_site(const Site *site) {
    if (!site) {
        return phrase("an unrecorded line");
    }
    return site->function ? phrase("%.120s:%d", base_name(site->file), site->line) : phrase("line %d", site->line);
}

Phrase describe_thread(const Schedule *schedule, int slot) {
    return slot ? phrase("thread %.40s", schedule->thread_names.items[schedule->slots.items[slot].name])
                : phrase("the main thread");
}

const char *describe_group(Report *report, const Group *group) {
    size_t index = map_number(&report->text_of_group, (uintptr_t)group);
    if (index < report->group_texts.count) {
        return report->group_texts.items[index];
    }
    Ranks members = {0};
    for (int i = 0; i < group->size; i++) {
        vec_push(&members, group->members[i]);
    }
    ranks_tidy(&members);
    vec_push(&report->group_texts, report_text(report, "group %s, %s%s", group->name, ranks_phrase(&members).text,
                                               group->inferred ? " (inferred)" : ""));
    vec_free(&members);
    return vec_last(&report->group_texts);
}

bool issued_by(const Attendee *attendee, const char *issuer) {
    const Site *site = attendee->operation.site;
    return site && site->issuer && strcmp(site->issuer, issuer) == 0;
}

const Attendee *first_issuer(const Gathering *gathering) {
    const Attendee *best = gathering->attendees;
    for (int i = 1; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (attendee->has_operation != best->has_operation ? attendee->has_operation
                                                           : attendee->presence < best->presence) {
            best = attendee;
        }
    }
    return best;
}

static void add_absent_row(const Diagnosis *diagnosis, Finding *finding, const Gathering *gathering,
                           const Attendee *attendee) {
    const Schedule *schedule = diagnosis->schedule;
    const Site *site = NULL;
    Phrase action = phrase("absent");
    if (attendee->presence == PRESENCE_UNKNOWN) {
        const Recorded *recorded = &schedule->recorded[attendee->rank];
        action = phrase(recorded->path ? "dump does not reach this far" : "left no dump");
    } else if (attendee->hold_count) {
        const Gathering *elsewhere = gathering_at(diagnosis, attendee->holds[0]);
        const Attendee *there = attendee_of(diagnosis, attendee->holds[0]);
        action = phrase("held up in %s on group %.40s", op_info(there->operation.kind)->name,
                        gathering_group(diagnosis, elsewhere)->name);
        site = there->operation.site;
    } else if (attendee->previous) {
        action = phrase("absent; last issued %s", op_info(attendee->previous->kind)->name);
        site = attendee->previous->site;
    } else if (attendee->presence != PRESENCE_NEVER) {
        action = phrase("held up elsewhere");
    } else if (gathering->kind == MEET_COLLECTIVE && attendee->total) {
        action = phrase("absent, after %lld on this group", (long long)attendee->total);
    }
    finding_add_row(diagnosis->report, finding, attendee->rank, action.text, site);
}

static const char *heading_of(const Diagnosis *diagnosis, const Gathering *gathering) {
    const char *group = describe_group(diagnosis->report, gathering_group(diagnosis, gathering));
    Phrase number = gathering->number ? phrase(" #%lld", (long long)gathering->number) : (Phrase){""};
    if (gathering->kind == MEET_MESSAGE) {
        return report_text(diagnosis->report, "Message%s from rank %d to rank %d on %s", number.text,
                           gathering->attendees[0].rank, gathering->attendees[1].rank, group);
    }
    return gathering->kind == MEET_COLLECTIVE ? report_text(diagnosis->report, "Collective%s on %s", number.text, group)
                                              : report_text(diagnosis->report, "First use of %s", group);
}

Finding *finding_about(const Diagnosis *diagnosis, FindingKind kind, Gathering *gathering, Ranks culprits) {
    Finding *finding = report_add(diagnosis->report, kind, gathering->since);
    ranks_tidy(&culprits);
    finding->culprits = culprits;
    finding->group = gathering_group(diagnosis, gathering)->name;
    finding->heading = heading_of(diagnosis, gathering);
    gathering->explained = true;
    bool shows_progress = kind >= FINDING_MISSING_RANK && kind <= FINDING_STUCK_COLLECTIVE;
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        bool issued = attendee->presence <= PRESENCE_QUEUED;
        vec_push(issued ? &finding->waiting : &finding->absent, attendee->rank);
        if (!issued && !attendee->has_operation) {
            add_absent_row(diagnosis, finding, gathering, attendee);
            continue;
        }
        const char *state = attendee->presence == PRESENCE_DONE ? ", finished" : ", unfinished";
        if (attendee->presence != PRESENCE_DONE && attendee->has_operation && !attendee->unstarted) {
            state = ", started";
        }
        // A dump of unfinished entries does not say what a finished one was, but it met this one.
        const Attendee *known = attendee->has_operation ? attendee : first_issuer(gathering);
        Phrase action = phrase("%s%s", describe_side(diagnosis, gathering, known).text, shows_progress ? state : "");
        finding_add_row(diagnosis->report, finding, attendee->rank, action.text, attendee->operation.site);
    }
    ranks_tidy(&finding->waiting);
    ranks_tidy(&finding->absent);
    return finding;
}
