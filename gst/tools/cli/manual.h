/* Prints what the commands declare, as help, as a man page and as a bash completion. A list of
 * commands ends with NULL. */
#pragma once

#include <stdio.h>

#include "command.h"

void manual_print_commands(const Command *const *commands, FILE *stream);
void manual_print_help(const Command *command);
void manual_print_man_page(const Command *const *commands);
void manual_print_completion(const Command *const *commands);
