#include "base/units.h"

#include <string.h>
#include <strings.h>

__extension__ typedef __int128 Wide;

static const Unit UNITS[] = {
    {"B", UNIT_BYTES, 1},           {"KiB", UNIT_BYTES, KIB},       {"MiB", UNIT_BYTES, MIB},
    {"GiB", UNIT_BYTES, GIB},       {"KB", UNIT_BYTES, 1000},       {"MB", UNIT_BYTES, 1000000},
    {"GB", UNIT_BYTES, 1000000000}, {"ns", UNIT_TIME, 1},           {"us", UNIT_TIME, MICROSECOND},
    {"µs", UNIT_TIME, MICROSECOND}, {"μs", UNIT_TIME, MICROSECOND}, {"ms", UNIT_TIME, MILLISECOND},
    {"s", UNIT_TIME, SECOND},       {"min", UNIT_TIME, MINUTE},
};

const Unit *unit_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strlen(UNITS[i].name) == length && strncasecmp(UNITS[i].name, name, length) == 0) {
            return &UNITS[i];
        }
    }
    return NULL;
}

static bool read_exponent(const char *at, const char *end, int *exponent) {
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    int value = 0;
    const char *first = at;
    for (; at < end && is_digit(*at); at++) {
        value = MIN(value * 10 + (*at - '0'), 1000);
    }
    *exponent += negative ? -value : value;
    return at == end && at > first;
}

static bool apply_exponent(Wide value, int exponent, int64_t *result) {
    for (; exponent > 0 && value <= INT64_MAX; exponent--) {
        value *= 10;
    }
    for (; exponent < 0 && value; exponent++) {
        value = (value + (exponent == -1 ? 5 : 0)) / 10;
    }
    *result = (int64_t)value;
    return value <= INT64_MAX;
}

bool parse_decimal(const char *text, size_t length, int64_t scale, int64_t *result) {
    const Wide enough_digits = (Wide)1 << 80;
    const char *end = text + length;
    bool negative = length && *text == '-';
    bool fraction = false;
    bool digits = false;
    int exponent = 0;
    Wide value = 0;
    for (text += negative; text < end && (is_digit(*text) || (*text == '.' && !fraction)); text++) {
        if (*text == '.') {
            fraction = true;
        } else if (value < enough_digits) {
            value = value * 10 + (*text - '0');
            exponent -= fraction;
            digits = true;
        } else if (!fraction) {
            return false;
        }
    }
    if (!digits || (text < end && !((*text == 'e' || *text == 'E') && read_exponent(text + 1, end, &exponent)))) {
        return false;
    }
    // Cancelling first spares the usual input a wide division.
    for (; exponent < 0 && scale % 10 == 0; exponent++) {
        scale /= 10;
    }
    if (!apply_exponent(value * scale, exponent, result)) {
        return false;
    }
    *result = negative ? -*result : *result;
    return true;
}

bool parse_quantity(const char *text, Dimension dimension, int64_t *result) {
    size_t digits = strspn(text, "0123456789.eE+-");
    const char *name = text + digits + strspn(text + digits, " ");
    const Unit *unit = unit_named(name, strlen(name));
    if (*name && (!unit || unit->dimension != dimension)) {
        return false;
    }
    return parse_decimal(text, digits, unit ? unit->factor : 1, result) && *result >= 0 && *result <= TIME_MAX &&
           (unit || dimension != UNIT_TIME || *result == 0);
}

Phrase format_time(Time time) {
    static const struct {
        Time from, factor;
        const char *name;
    } scales[] = {{10 * MINUTE, MINUTE, "min"},
                  {SECOND, SECOND, "s"},
                  {MILLISECOND, MILLISECOND, "ms"},
                  {MICROSECOND, MICROSECOND, "us"}};
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        if (time >= scales[i].from) {
            double value = (double)time / (double)scales[i].factor;
            return phrase(value < 999 ? "%.4g %s" : "%.0f %s", value, scales[i].name);
        }
    }
    return time ? phrase("%lld ns", (long long)time) : phrase("0");
}

// Exact, so that two sizes that differ never read alike.
Phrase format_size(int64_t bytes) {
    static const char *const names[] = {"GiB", "MiB", "KiB"};
    int64_t factor = GIB;
    for (size_t i = 0; i < COUNT_OF(names); i++, factor /= KIB) {
        if (bytes >= factor && bytes % (factor / 4) == 0) {
            return phrase("%.15g %s", (double)bytes / (double)factor, names[i]);
        }
    }
    return phrase("%lld B", (long long)bytes);
}

Phrase without_spaces(Phrase words) {
    char *to = words.text;
    for (const char *from = words.text; *from; from++) {
        if (*from != ' ') {
            *to++ = *from;
        }
    }
    *to = '\0';
    return words;
}
