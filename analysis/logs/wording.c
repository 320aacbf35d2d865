// The rows and phrases that findings about logs share.
#include <signal.h>

#include "analysis/logs/diagnosis.h"

Phrase describe_call(const Clue *clue) {

    const char *name = clue->op == OP_OTHER && clue->op_name ? clue->op_name : op_info(clue->op)->name;
    if (is_batch(clue) || (clue->op == OP_OTHER && !clue->op_name)) {
        return phrase(is_batch(clue) ? "a batch of operations" : "a collective");
    }
    if (clue->shape) {
        return phrase("%.40s %.30s%.60s", name, clue->dtype ? clue->dtype : "", clue->shape);
    }
    return clue->kind == CLUE_TIMEOUT && clue->elements_in != NONE
               ? phrase("%.40s[%lld]", name, (long long)clue->elements_in)
               : phrase("%.60s", name);
}

Phrase describe_shared_call(const LogDiagnosis *logs, const Clue *call) {
    Clue shared = *call;
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_TIMEOUT && clue->op == call->op && clue->sequence == call->sequence &&
            clue->group == call->group && clue->elements_in != NONE && clue->elements_in != call->elements_in) {
            shared.elements_in = NONE;
        }
    }
    return describe_call(&shared);
}

Phrase describe_status(int status) {
    static const struct {
        int signal;
        const char *name;
    } names[] = {{SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"}, {SIGABRT, "SIGABRT"},
                 {SIGTERM, "SIGTERM"}, {SIGILL, "SIGILL"},   {SIGFPE, "SIGFPE"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (status == -names[i].signal) {
            return phrase("%s", names[i].name);
        }
    }
    return status < 0 ? phrase("signal %d", -status) : phrase("exit code %d", status);
}

Phrase cite(const Clue *clue) {
    return phrase(" (%.100s:%d)", base_name(clue->path), clue->line);
}

static Phrase describe_exception(const Clue *clue) {
    return phrase("raised %.*s", (int)MIN(strcspn(clue->text, ":"), 60), clue->text);
}

// The number and the group are left out where they are those of the heading.
static Phrase describe_timeout(const Clue *timeout, const Clue *about) {
    bool elsewhere = timeout->group && (!about || timeout->group != about->group);
    bool other_number = timeout->sequence != NONE && (!about || elsewhere || timeout->sequence != about->sequence);
    return phrase("timed out in %s%s%s%.40s", describe_call(timeout).text,
                  other_number ? phrase(", #%lld", (long long)timeout->sequence).text : "",
                  elsewhere ? " on group " : "", elsewhere ? timeout->group : "");
}

static Phrase describe_wait(const RankFacts *account) {
    const Clue *wait = account->wait;
    const Clue *call = account->call && account->call->op_name ? account->call : wait;
    if (wait->kind == CLUE_SET_UP) {
        return phrase("timed out making a communicator");
    }
    if (wait->kind == CLUE_FINGERPRINT || wait->kind == CLUE_HEARSAY) {
        return call->op_name ? describe_call(call) : phrase("another call, which the log does not show");
    }
    const char *what = wait->kind == CLUE_LOST_PEER   ? "lost a peer"
                       : wait->kind == CLUE_OVERSIZED ? "was sent other data"
                                                      : "gave up waiting";
    return call->op_name ? phrase("%s in %s", what, describe_call(call).text) : phrase("%s", what);
}

static Phrase describe_silence(const RankFacts *account) {
    const Clue *signal = account->signal;
    if (account->watchdog) {
        return phrase("its watchdog is stuck");
    }
    if (signal && signal->completed != NONE) {
        return is_pending(signal) ? phrase("waits in #%lld on group world", (long long)signal->completed + 1)
                                  : phrase("idle after #%lld on group world", (long long)signal->completed);
    }
    if (account->exception && !account->exception->survived) {
        return describe_exception(account->exception);
    }
    if (account->stack && account->stack->text && !account->stack->op_name) {
        return phrase("in %s", account->stack->text);
    }
    if (account->stack) {
        return account->stack->op_name ? phrase("in %s", describe_call(account->stack).text)
                                       : phrase(account->stack->awaits_gpu ? "waits for its GPU" : "in no collective");
    }
    if (account->call) {
        return phrase("last issued %s", describe_call(account->call).text);
    }
    if (account->exit) {
        return phrase("no timeout%s, ended by %s", is_waiting(account) ? " in this log" : "",
                      describe_status(account->exit->status).text);
    }
    return phrase(account->heard ? "no timeout" : "no line known to be its own");
}

static void add_row(LogDiagnosis *logs, Finding *finding, int rank, const Clue *about) {
    const RankFacts *account = &logs->accounts[rank];
    const Clue *fault = account->fault;
    const Site *site = account->site;
    Phrase action;
    if (fault) {
        action = fault->kind == CLUE_RAISED ? describe_exception(fault)
                                            : phrase("died of %s", describe_status(fault->status).text);
        site = fault->site ? fault->site : site;
    } else if (account->timeout) {
        action = describe_timeout(account->timeout, about);
    } else {
        action = account->wait ? describe_wait(account) : describe_silence(account);
        site = !site && account->exception && !account->exception->survived ? account->exception->site : site;
    }
    bool waits = is_waiting(account) ||
                 (!logs->failed && account->stack && (account->stack->op_name || account->stack->awaits_gpu));
    vec_push(waits ? &finding->waiting : &finding->absent, rank);
    finding_add_row(logs->report, finding, rank, action.text, site);
}

Finding *add_finding(LogDiagnosis *logs, FindingKind kind, Ranks culprits, const Ranks *ranks, const Clue *about) {
    Finding *finding = report_add(logs->report, kind, 0);
    ranks_tidy(&culprits);
    finding->culprits = culprits;
    finding->group = about ? about->group : NULL;
    finding->heading = "What the logs say of each rank";
    if (about && about->sequence != NONE) {
        finding->heading = report_text(logs->report, "Collective #%lld%s%s", (long long)about->sequence,
                                       about->group ? " on group " : "", about->group ? about->group : "");
    }
    for (int i = 0; i < (ranks ? (int)ranks->count : logs->world); i++) {
        add_row(logs, finding, ranks ? ranks->items[i] : i, about);
    }
    ranks_tidy(&finding->waiting);
    ranks_tidy(&finding->absent);
    return finding;
}
