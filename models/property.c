#include "models/property.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"
#include "base/ranks.h"

enum { OLDEST_TORCH = TORCH(1, 13) };

// Between these, no product of a cluster's rates leaves the range of a double.
static const double LEAST_RATE = 1e-6;
static const double GREATEST_RATE = 1e12;

int read_count(const char **text) {
    int count = is_digit(**text) ? 0 : NONE;
    for (; is_digit(**text) && count != NONE; ++*text) {
        count = count <= WORLD_LIMIT ? count * 10 + (**text - '0') : NONE;
    }
    return count;
}

static int read_choice(const char *text, size_t length, const char *(*choice)(int)) {
    for (int i = 0; choice(i); i++) {
        if (strlen(choice(i)) == length && strncasecmp(text, choice(i), length) == 0) {
            return i;
        }
    }
    return NONE;
}

static int all_choices(const Property *property) {
    int all = 0;
    for (int i = 0; property->choice(i); i++) {
        all |= 1 << i;
    }
    return all;
}

static int read_subset(const char *text, const Property *property) {
    if (strcasecmp(text, "any") == 0) {
        return all_choices(property);
    }
    bool negated = *text == '^';
    int chosen = 0;
    for (text += negated; *text; text += strspn(text, ",+ ")) {
        size_t length = strcspn(text, ",+ ");
        int choice = read_choice(text, length, property->choice);
        if (choice == NONE) {
            return NONE;
        }
        chosen |= 1 << choice;
        text += length;
    }
    chosen = negated ? all_choices(property) & ~chosen : chosen;
    return chosen ? chosen : NONE;
}

static const char *switch_word(int index) {
    return (const char *[]){"no", "yes", "false", "true", "0", "1", "off", "on", "open", NULL}[index];
}

// Takes a version as its library prints it: "2.4.1+cu121".
static int read_version(const char *text) {
    int major = read_count(&text);
    if (major == NONE || *text++ != '.') {
        return NONE;
    }
    int minor = read_count(&text);
    bool sound = minor != NONE && minor < 100 && major < 100 && (!*text || *text == '.' || *text == '+');
    return sound ? TORCH(major, minor) : NONE;
}

static int read_whole(const Property *property, const char *text) {
    int value = NONE;
    switch (property->type) {
    case TYPE_COUNT:
        value = read_count(&text);
        return value >= 1 && value <= WORLD_LIMIT && !*text ? value : NONE;
    case TYPE_CHOICE:
        return read_choice(text, strlen(text), property->choice);
    case TYPE_SUBSET:
        return read_subset(text, property);
    case TYPE_SWITCH:
        value = read_choice(text, strlen(text), switch_word);
        return value == NONE ? NONE : value % 2;
    case TYPE_TORCH:
        value = read_version(text);
        return value >= OLDEST_TORCH ? value : NONE;
    case TYPE_VERSION:
        return strcasecmp(text, "unknown") == 0 ? 0 : read_version(text);
    default:
        return property->named(text);
    }
}

static bool read_factor(const char *text, double least, double greatest, double *factor) {
    char *end = NULL;
    *factor = strtod(text, &end);
    return end != text && !*end && *factor >= least && *factor <= greatest;
}

typedef union {
    int whole;
    int64_t quantity;
    double real;
} Stored;

static bool read_value(const Property *property, const char *text, Stored *value) {
    Time time = 0;
    switch (property->type) {
    case TYPE_SIZE:
        value->quantity = NONE;
        return strcasecmp(text, "open") == 0 || parse_quantity(text, UNIT_BYTES, &value->quantity);
    case TYPE_TIME:
        return parse_quantity(text, UNIT_TIME, &value->quantity);
    case TYPE_LIMIT:
        return parse_quantity(text, UNIT_TIME, &value->quantity) && value->quantity;
    case TYPE_LATENCY:
        value->real = parse_quantity(text, UNIT_TIME, &time) ? (double)time : NONE;
        return value->real >= 0;
    case TYPE_RATE:
        return read_factor(text, LEAST_RATE, GREATEST_RATE, &value->real);
    case TYPE_RATIO:
        return read_factor(text, 1, GREATEST_RATE, &value->real);
    case TYPE_SCALE:
        return read_factor(text, 0, HUGE_VAL, &value->real) && isfinite(value->real);
    default:
        value->whole = read_whole(property, text);
        return value->whole != NONE;
    }
}

static void add_choices(Text *text, const Property *property, const char *last_joint) {
    for (int i = 0; property->choice(i); i++) {
        text_add(text, "%s%s", i == 0 ? "" : property->choice(i + 1) ? ", " : last_joint, property->choice(i));
    }
}

static void add_expectation(Text *text, const Property *property) {
    static const char *const expected[] = {[TYPE_SWITCH] = "yes or no",
                                           [TYPE_TORCH] = "a version from 1.13 on, such as 2.4",
                                           [TYPE_VERSION] = "a version such as 2.27",
                                           [TYPE_SIZE] = "a size such as 4MiB",
                                           [TYPE_TIME] = "a time such as 5us",
                                           [TYPE_LIMIT] = "a time above 0, such as 10min",
                                           [TYPE_LATENCY] = "a time such as 5us",
                                           [TYPE_RATE] = "a number above 0",
                                           [TYPE_RATIO] = "a number from 1 up",
                                           [TYPE_SCALE] = "a factor of 0 or more, such as 1.5"};
    if (property->type == TYPE_COUNT) {
        text_add(text, "a whole number from 1 to %d", WORLD_LIMIT);
    } else if (property->type == TYPE_SUBSET) {
        text_add(text, "one or more of ");
        add_choices(text, property, " and ");
    } else if (property->choice) {
        add_choices(text, property, " or ");
    } else {
        text_add(text, "%s", expected[property->type]);
    }
}

size_t property_size(const Property *property) {
    return property->type >= TYPE_SIZE && property->type <= TYPE_SCALE ? sizeof(Stored) : sizeof(int);
}

bool property_store(const Property *property, const Assignment *assignment, void *place, Error *error) {
    Stored value;
    if (read_value(property, assignment->value, &value)) {
        memcpy(place, &value, property_size(property));
        return true;
    }
    Text expected = {0};
    add_expectation(&expected, property);
    error_set_at(error, &assignment->value_site, "%s takes %s, not '%s'", property->name, expected.items,
                 assignment->value);
    vec_free(&expected);
    return false;
}

static Phrase subset_text(const Property *property, int chosen) {
    Phrase text = {""};
    for (int i = 0; property->choice(i); i++) {
        text = chosen & 1 << i ? phrase("%s%s%s", text.text, text.text[0] ? "," : "", property->choice(i)) : text;
    }
    return chosen == all_choices(property) ? phrase("any") : text;
}

Phrase property_text(const Property *property, const void *place) {
    Stored value = {0};
    memcpy(&value, place, property_size(property));
    switch (property->type) {
    case TYPE_COUNT:
        return phrase("%d", value.whole);
    case TYPE_CHOICE:
    case TYPE_NAME:
        return phrase("%s", property->choice(value.whole));
    case TYPE_SUBSET:
        return subset_text(property, value.whole);
    case TYPE_SWITCH:
        return phrase("%s", switch_word(value.whole));
    case TYPE_TORCH:
    case TYPE_VERSION:
        return value.whole ? phrase("%d.%d", value.whole / 100, value.whole % 100) : phrase("unknown");
    case TYPE_SIZE:
        return value.quantity == NONE ? phrase("open") : without_spaces(format_size(value.quantity));
    case TYPE_TIME:
    case TYPE_LIMIT:
        return phrase("%.15gus", (double)value.quantity / MICROSECOND);
    case TYPE_LATENCY:
        return phrase("%.4gus", value.real / MICROSECOND);
    default:
        return phrase("%.5g", value.real);
    }
}
