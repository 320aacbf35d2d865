// A witness as text: "w1,open=4,0:line=7.3@2=1,0-3:turns=0x2.1x1".
#include "models/execution/execution.h"

static const char VERSION[] = "w1";

static int threads_a_rank(const Schedule *schedule) {
    return (int)schedule->threads.count / schedule->world;
}

static const Site *site_of_choice(const Schedule *schedule, int choice) {
    return schedule->programs.items[0].statements[schedule->choices.items[choice]].operation.site;
}

// Several choices can come from one place, where a statement stands for many.
static int earlier_at_same_place(const Schedule *schedule, int choice) {
    const Site *site = site_of_choice(schedule, choice);
    int count = 0;
    for (int other = 0; other < choice; other++) {
        count += site_of_choice(schedule, other)->line == site->line;
    }
    return count;
}

static void write_pick(const Pick *pick, const Schedule *schedule, Text *text) {
    int threads = threads_a_rank(schedule);
    int nth = earlier_at_same_place(schedule, pick->choice);
    text_add(text, ",%s", pick->thread == NONE ? "all" : phrase("%d", pick->thread / threads).text);
    text_add(text, "%s", pick->thread > 0 && pick->thread % threads ? phrase(".%d", pick->thread % threads).text : "");
    text_add(text, ":line%d%s@%lld=%d", site_of_choice(schedule, pick->choice)->line,
             nth ? phrase(".%d", nth).text : "", (long long)pick->pass, pick->option);
}

static bool same_turns(const IntVec *a, const IntVec *b) {
    return a->count == b->count && (!a->count || memcmp(a->items, b->items, a->count * sizeof(int)) == 0);
}

static void write_turns(const Witness *witness, Text *text) {
    for (size_t first = 0, last = 0; first < witness->turns.count; first = ++last) {
        const IntVec *turns = &witness->turns.items[first];
        while (last + 1 < witness->turns.count && same_turns(turns, &witness->turns.items[last + 1])) {
            last++;
        }
        for (size_t at = 0, end = 0; at < turns->count; at = end) {
            while (end < turns->count && turns->items[end] == turns->items[at]) {
                end++;
            }
            Phrase ranks = last > first ? phrase(",%zu-%zu:turns=", first, last) : phrase(",%zu:turns=", first);
            text_add(text, "%s%dx%zu", at ? "." : ranks.text, turns->items[at], end - at);
        }
    }
}

void witness_write(const Witness *witness, const Schedule *schedule, Text *text) {
    const Draws *times = &witness->times;
    text_add(text, "%s,open=%d%s", VERSION, witness->resolution.unlucky,
             witness->resolution.realistic ? ",likely" : "");
    bool times_matter = schedule->draws_times || (schedule->slots.count && times->has_odd);
    if (times_matter && times->extremes) {
        text_add(text, ",slow=%d", times->slow);
    } else if (schedule->draws_times) {
        text_add(text, ",seed=%llu", (unsigned long long)times->seed);
    }
    if (times_matter && times->has_odd) {
        text_add(text, ",odd=%u.%d.%d", (unsigned)times->odd_mask, times->odd_bits, times->odd_on_host_only);
    }
    vec_each (pick, &witness->picks) {
        write_pick(pick, schedule, text);
    }
    write_turns(witness, text);
    if (witness->late.pass) {
        text_add(text, ",%d:late%d@%lld=%lld", witness->late.rank, witness->late.mark, (long long)witness->late.pass,
                 (long long)witness->late.delay);
    }
}

typedef struct {
    const char *at;
    const Schedule *schedule;
    Witness *witness;
    bool sound;
    int64_t turns;
} Reader;

static bool take(Reader *reader, const char *word) {
    bool found = reader->sound && starts_with(reader->at, word);
    reader->at += found ? strlen(word) : 0;
    return found;
}

// Gives 0 on failure.
static uint64_t number_up_to(Reader *reader, uint64_t most) {
    uint64_t number = 0;
    reader->sound &= is_digit(*reader->at);
    for (; reader->sound && is_digit(*reader->at); reader->at++) {
        reader->sound = !__builtin_mul_overflow(number, 10, &number) &&
                        !__builtin_add_overflow(number, *reader->at - '0', &number) && number <= most;
    }
    return reader->sound ? number : 0;
}

static uint64_t number_after(Reader *reader, const char *word, uint64_t most) {
    reader->sound = take(reader, word);
    return number_up_to(reader, most);
}

static void read_pick(Reader *reader, int thread) {
    const Schedule *schedule = reader->schedule;
    int line = (int)number_after(reader, ":line", INT32_MAX);
    int nth = take(reader, ".") ? (int)number_up_to(reader, INT32_MAX) : 0;
    Pick pick = {.thread = thread};
    while ((size_t)pick.choice < schedule->choices.count &&
           (site_of_choice(schedule, pick.choice)->line != line || nth--)) {
        pick.choice++;
    }
    reader->sound &=
        (size_t)pick.choice < schedule->choices.count &&
        schedule->programs.items[0].statements[schedule->choices.items[pick.choice]].formulas->same == (thread == NONE);
    pick.pass = (int64_t)number_after(reader, "@", INT64_MAX);
    pick.option = (int)number_after(reader, "=", ANY_ORDER_LIMIT);
    witness_add_pick(reader->witness, pick);
}

static void read_turns(Reader *reader, int first, int last) {
    enum { MOST_TURNS = 100 * 1000 * 1000 };
    do {
        int slot = (int)number_up_to(reader, threads_a_rank(reader->schedule) - 1);
        int count = (int)number_after(reader, "x", MOST_TURNS);
        reader->turns += (int64_t)count * (last - first + 1);
        reader->sound &= reader->turns <= MOST_TURNS;
        for (int rank = first; reader->sound && rank <= last; rank++) {
            for (int i = 0; i < count; i++) {
                witness_add_turn(reader->witness, rank, slot);
            }
        }
    } while (take(reader, "."));
}

static void read_about_rank(Reader *reader) {
    const Schedule *schedule = reader->schedule;
    int threads = threads_a_rank(schedule);
    int rank = (int)number_up_to(reader, schedule->world - 1);
    int last = take(reader, "-") ? (int)number_up_to(reader, schedule->world - 1) : rank;
    if (take(reader, ":turns=")) {
        read_turns(reader, rank, last);
    } else if (take(reader, ":late")) {
        Lateness *late = &reader->witness->late;
        late->rank = rank;
        late->mark = (int)number_up_to(reader, barrier_mark(schedule, (int)schedule->families.count - 1, true));
        late->pass = (int64_t)number_after(reader, "@", INT64_MAX);
        late->delay = (Time)number_after(reader, "=", TIME_MAX);
    } else {
        read_pick(reader, rank * threads + (take(reader, ".") ? (int)number_up_to(reader, threads - 1) : 0));
    }
}

static void read_item(Reader *reader) {
    Witness *witness = reader->witness;
    Draws *times = &witness->times;
    if (take(reader, "open=")) {
        witness->resolution.unlucky = (int)number_up_to(reader, OPEN_ALL);
    } else if (take(reader, "likely")) {
        witness->resolution.realistic = true;
    } else if (take(reader, "seed=")) {
        times->seed = number_up_to(reader, UINT64_MAX);
    } else if (take(reader, "slow=")) {
        times->extremes = true;
        times->slow = number_up_to(reader, 1);
    } else if (take(reader, "odd=")) {
        times->has_odd = true;
        times->odd_mask = (int)(uint32_t)number_up_to(reader, UINT32_MAX);
        times->odd_bits = (int)number_after(reader, ".", INT32_MAX);
        times->odd_on_host_only = number_after(reader, ".", 1);
    } else if (take(reader, "all")) {
        read_pick(reader, NONE);
    } else {
        read_about_rank(reader);
    }
}

bool witness_read(const char *text, const Schedule *schedule, Witness *witness, Error *error) {
    Reader reader = {.at = text, .schedule = schedule, .witness = witness, .sound = true};
    if (!take(&reader, VERSION) || is_digit(*reader.at)) {
        return fail(error, "--witness",
                    "expected 'first', or a witness as 'lockstep check' prints it, which starts with '%s,'", VERSION);
    }
    while (*reader.at) {
        const char *item = reader.at + (*reader.at == ',');
        reader.sound = take(&reader, ",");
        read_item(&reader);
        if (!reader.sound || (*reader.at && *reader.at != ',')) {
            return fail(error, "--witness",
                        "'%.*s' does not fit this schedule; a witness holds for the file and the settings that 'check' "
                        "was given",
                        (int)MIN(strcspn(item, ","), 60), item);
        }
    }
    return true;
}
