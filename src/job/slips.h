/* Turns libyaml's complaints into the slip that most likely caused them. */
#pragma once

#include <yaml.h>

#include "job/source.h"

/* Fills `err` from a parser that has failed, and returns -1. */
int slip_explain(const struct source *source, const yaml_parser_t *parser, struct error *err);
/* A hint if `text` holds a character that word processors and web pages put in place of ASCII; else NULL. */
const char *slip_lookalike(const char *text);
/* A hint if `text` starts like KEY=VALUE or KEY:VALUE; else NULL. */
const char *slip_separator(const char *text);
