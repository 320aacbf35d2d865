#include "cli/command.h"

const Command VALIDATE_COMMAND = {0};
