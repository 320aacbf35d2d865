// What launchers and collectors put before a line, in any order and any number.
#include "traces/logs/log.h"

enum { LONGEST_TOKEN = 160 };

static size_t span_until(const char *at, const char *stops) {
    size_t length = 0;
    while (at[length] && length < LONGEST_TOKEN && !strchr(stops, at[length])) {
        length++;
    }
    return length;
}

static void add_to_family(Prefix *prefix, const char *text, size_t length) {
    prefix->family = hash_mix(prefix->family) + hash_bytes(text, length);
}

// The innermost label is the nearest to a rank, and those around it tell its family from others.
static void set_label(Prefix *prefix, LabelKind kind, int label) {
    prefix->family = hash_mix(prefix->family) + key_of_pair(kind, prefix->label);
    prefix->label_kind = kind;
    prefix->label = label;
}

bool take_rank_prefix(const char **at, int *rank) {
    const char *next = *at;
    int number = NONE;
    if (!take(&next, "[rank") || !take_rank(&next, &number) || !take(&next, "]:")) {
        return false;
    }
    *rank = number;
    *at = next;
    return true;
}

// " 11: " from srun, or a timestamp with Kubernetes' "stderr F".
static bool take_digits(const char **at, Prefix *prefix) {
    const char *next = *at;
    int label = NONE;
    if (take_rank(&next, &label) && next[0] == ':' && (next[1] == ' ' || !next[1])) {
        set_label(prefix, LABEL_TASK, label);
        *at = next + (next[1] ? 2 : 1);
        return true;
    }
    next = skip_blanks(*at);
    size_t length = span_until(next, " \t");
    if (length < 4 || !next[length] || strspn(next, "0123456789-:.,+/TZs") < length) {
        return false;
    }
    next += length;
    *at = (take(&next, "stderr F") || take(&next, "stdout F")) && !*next ? next : next + 1;
    return true;
}

// "(TrainWorker pid=8123, ip=192.0.2.14) "
static bool take_ray(const char **at, Prefix *prefix) {
    const char *start = skip_blanks(*at);
    size_t length = span_until(start, ")");
    int64_t pid = number_after(start, length, "pid=");
    if (start[length] != ')' || pid < 0 || pid > INT32_MAX) {
        return false;
    }
    const char *address = after(start, length, "ip=");
    if (address) {
        prefix->host = address;
        prefix->host_length = span_until(address, ",)");
        add_to_family(prefix, address, prefix->host_length);
    }
    set_label(prefix, LABEL_PROCESS, (int)pid);
    *at = start + length + 1 + (start[length + 1] == ' ');
    return true;
}

// Some of PyTorch's own messages begin with a rank in brackets.
static bool is_subject(const char *next) {
    return take(&next, "finished ") || take(&next, "started ") || take(&next, "joined ") ||
           take(&next, "is setting up") || take(&next, "Timeout at");
}

// "[1,3]<stderr>:" from MPI, "[default3]:" and "[node07:3]" from torchrun, "[3] ", and "[pod/job-0/main] ".
static bool take_bracket(const char **at, Prefix *prefix) {
    const char *start = skip_blanks(*at) + 1;
    const char *end = start + span_until(start, "] ");
    if (*end != ']') {
        return false;
    }
    const char *digits = end;
    while (digits > start && is_digit(digits[-1])) {
        digits--;
    }
    const char *next = end + 1;
    const char *number = digits;
    int label = NONE;
    bool is_pod = starts_with(start, "pod/");
    bool tagged = take(&next, "<stderr>:") || take(&next, "<stdout>:");
    bool is_role = *next == ':' || (digits > start + 1 && digits[-1] == ':' && is_letter(*start));
    if (!is_pod && take_rank(&number, &label) && (tagged || is_role || (digits == start && !is_subject(next)))) {
        add_to_family(prefix, start, (size_t)(digits - start));
        // Another role than torchrun's own could be anything, such as "[train.py:123]".
        set_label(prefix, tagged ? LABEL_RANK : starts_with(start, "default") ? LABEL_LOCAL : LABEL_TASK, label);
        *at = next + (!tagged && (*next == ':' || (digits == start && *next == ' ')));
        return true;
    }
    if (is_pod) {
        prefix->host = start + strlen("pod/");
        prefix->host_length = span_until(prefix->host, "/]");
        add_to_family(prefix, start, (size_t)(end - start));
        *at = next + (*next == ' ');
    }
    return is_pod;
}

// "node07: " from pdsh and DeepSpeed.
static bool take_host(const char **at, Prefix *prefix) {
    size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz0123456789.-_");
    bool is_number = strspn(*at, "0123456789") == length;
    if (is_number || !starts_with(*at + length, ": ") || span_until(*at, "0123456789") >= length) {
        return false;
    }
    prefix->host = *at;
    prefix->host_length = length;
    add_to_family(prefix, *at, length);
    *at += length + 2;
    return true;
}

Prefix take_prefix(const char **at) {
    enum { MOST_TOKENS = 8 };
    Prefix prefix = {.label = NONE, .rank = NONE};
    bool found = true;
    for (int tokens = 0; found && tokens < MOST_TOKENS; tokens++) {
        char first = *skip_blanks(*at);
        if (first == '[') {
            found = take_rank_prefix(at, &prefix.rank) || (prefix.rank == NONE && take_bracket(at, &prefix));
        } else if (prefix.rank != NONE) {
            found = false;
        } else if (first == '(') {
            found = take_ray(at, &prefix);
        } else {
            found = take_host(at, &prefix) || (is_digit(first) && take_digits(at, &prefix));
        }
    }
    return prefix;
}
