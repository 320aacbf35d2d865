// cmocka, after the headers that it needs.
#ifndef LOCKSTEP_TESTS_UNIT_UNIT_H
#define LOCKSTEP_TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// Ours, from base/error.h, has the same name.
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
