// The job in the schedule language, which the parser then reads like any other.
#include <string.h>

#include "traces/printer/samples.h"
#include "traces/printer/words.h"
#include "traces/recorder/checksum.h"
#include "traces/recorder/job.h"

static int site_number(Job *job, const Site *site) {
    int number = map_get(&job->site_numbers, (uintptr_t)site);
    if (number == NONE) {
        if (site->caller) {
            site_number(job, site->caller);
        }
        number = (int)vec_push(&job->sites, site);
        map_put(&job->site_numbers, (uintptr_t)site, number);
    }
    return number;
}

static Phrase site_name(Job *job, const Site *site) {
    return phrase("line%d_%d", site->line, site_number(job, site));
}

Phrase job_place(Job *job, const Site *site) {
    return site ? phrase(" at=%s", site_name(job, site).text) : (Phrase){""};
}

static void add_text_option(Text *text, const char *key, const char *value) {
    if (value && *value) {
        text_add(text, " %s", key);
        add_quoted(text, value);
    }
}

static void write_sites(Job *job, Text *text) {
    for (size_t i = 0; i < job->sites.count; i++) {
        const Site *site = job->sites.items[i];
        text_add(text, "site %s", site_name(job, site).text);
        add_text_option(text, "= ", arena_format(&job->schedule->arena, "%s:%d", site->file, site->line));
        add_text_option(text, "in=", site->function);
        add_text_option(text, "through=", site->issuer);
        text_add(text, "%s%s\n", site->caller ? " caller=" : "", site->caller ? site_name(job, site->caller).text : "");
    }
}

static const Log *first_log(const Job *job) {
    int rank = 0;
    while (!job->logs[rank]) {
        rank++;
    }
    return job->logs[rank];
}

static void write_settings(const Job *job, Text *text) {
    const Log *first = first_log(job);
    Time timeout = 0;
    bool set_device = true;
    int on_first_host = 0;
    for (int rank = 0; rank < job->world; rank++) {
        const Log *log = job->logs[rank];
        timeout = log ? MAX(timeout, log->timeout) : timeout;
        set_device &= !log || log->set_device;
        on_first_host += log && log->host == first->host;
    }
    // A little less than was waited, since the replay leaves out the time that it took to notice.
    timeout = job->timed_out_after && !job->plain ? job->timed_out_after - job->timed_out_after / 20 : timeout;
    text_add(text, "world %d\nset backend=%s init=%s launch=0us", job->world, job->has_gpu ? "nccl" : "gloo",
             first->eager ? "eager" : "lazy");
    const char *version = first->torch ? first->torch : "";
    if (version[0] >= '2' && version[0] <= '9' && version[1] == '.' && is_digit(version[2])) {
        text_add(text, " torch=%.*s", is_digit(version[3]) ? 4 : 3, version);
    }
    if (timeout) {
        text_add(text, " timeout=%s", exact_time(timeout).text);
    }
    if (!job->missing.count && on_first_host < job->world) {
        text_add(text, " gpus_per_node=%d", on_first_host);
    }
    text_add(text, "%s%s\n", job->has_gpu && !set_device ? " set_device=no" : "",
             job->has_gpu && first->launch_blocking ? " launch_blocking=yes" : "");
}

// A group that names no backend is one that a finished run is also checked with on NCCL.
static void write_groups(const Job *job, Text *text) {
    vec_each (group, &job->groups) {
        bool is_world = group == job->groups.items;
        bool stays_on_host = group->on_host && (job->has_gpu || (job->has_stand_in && !group->stands_in));
        if (!group->members.count || (is_world && !stays_on_host && !job->missing.count)) {
            continue;
        }
        text_add(text, "group %s = ", group->name);
        add_rank_list(text, group->members.items, group->members.count);
        text_add(text, "%s%s\n", stays_on_host ? " backend=gloo" : "", is_world ? " name=\"world\"" : "");
    }
}

// One line for each run of ranks of which the same is said.
static void write_by_rank(Job *job, const char *opening, void (*say)(Job *, int, Text *), Text *text) {
    Ranks ranks = {0};
    Text said = {0};
    Text next = {0};
    for (int rank = 0; rank <= job->world; rank++) {
        next.count = 0;
        if (rank < job->world) {
            say(job, rank, &next);
        }
        if (strcmp(text_string(&next), text_string(&said)) != 0) {
            if (said.count) {
                text_add(text, "%s ", opening);
                add_rank_list(text, ranks.items, ranks.count);
                text_add(text, "%s\n", said.items);
            }
            said.count = ranks.count = 0;
            text_add(&said, "%s", text_string(&next));
        }
        vec_push(&ranks, rank);
    }
    vec_free(&ranks);
    vec_free(&said);
    vec_free(&next);
}

static void say_host(Job *job, int rank, Text *text) {
    add_text_option(text, "host=", job->logs[rank] ? job->logs[rank]->host : NULL);
}

static void say_ending(Job *job, int rank, Text *text) {
    const RankEnding *ending = &job->endings[rank];
    text_add(text, " %s", ending_name(ending->kind));
    add_text_option(text, "", ending->detail);
    if (ending->after >= MILLISECOND) {
        text_add(text, " after=%s", exact_time(ending->after / MILLISECOND * MILLISECOND).text);
    }
    text_add(text, "%s", job_place(job, ending->site).text);
}

// Measured times make every rank's statements its own, so lining the ranks up would only be slow.
static void write_apart(Job *job, Text *text) {
    for (int rank = 0; rank < job->world; rank++) {
        Folder folder;
        folder_init(&folder);
        IntVec items = job->logs[rank] ? job_program(job, job->logs[rank], &folder) : (IntVec){0};
        if (items.count) {
            int block = folder_block(&folder, phrase("if rank == %d", rank).text, &items);
            folder_add_rank(&folder, rank, &(IntVec){&block, 1, 1});
            folder_print(&folder, text);
        }
        vec_free(&items);
        folder_free(&folder);
    }
}

static void write_together(Job *job, Text *text) {
    Folder folder;
    folder_init(&folder);
    for (int rank = 0; rank < job->world; rank++) {
        IntVec items = job->logs[rank] ? job_program(job, job->logs[rank], &folder) : (IntVec){0};
        folder_add_rank(&folder, rank, &items);
        vec_free(&items);
    }
    folder_print_means(&folder, text);
    folder_free(&folder);
}

static void say_what_is_known(Job *job, Text *text) {
    write_by_rank(job, "ended", say_ending, text);
    vec_each (note, &job->notes) {
        text_add(text, "note");
        add_text_option(text, "", *note);
        text_add(text, "\n");
    }
}

void job_write(Job *job, Text *text) {
    // These come first, since they name the sites and groups that have to be declared above them.
    Text body = {0};
    if (!job->plain) {
        say_what_is_known(job, &body);
    }
    text_add(&body, "\n");
    (job->folded ? write_together : write_apart)(job, &body);

    text_add(text, job->plain
                       ? "# What a recorded job issued, without its times and without how its ranks ended.\n"
                       : "# A recorded run. Each cpu and compute stands at the line of the call that follows it.\n"
                         "# The 'ended' lines tell of that run. Delete them once they no longer fit your edits.\n");
    write_settings(job, text);
    write_groups(job, text);
    write_by_rank(job, "ranks", say_host, text);
    write_sites(job, text);
    text_add_bytes(text, body.items, body.count);
    if (job->folded && !job->plain) {
        add_checksum(text);
    }
    vec_free(&body);
}
