#include "cli/command.h"

const Command SHRINK_COMMAND = {0};
