/* What the user should hear about a part of a snapshot before it leaves. */
#pragma once

#include "transfer/content/manifest.h"
#include "transfer/select/select.h"

/* Makes absolute links that stay inside the part relative, and reports those that leave it. */
void review_links(struct part *part, struct strings *notices);
/* Warns about code that is too large to be only code. */
void review_size(const struct part *part, struct strings *notices);
/* Names the top-level folders that git's rules left out, apart from well-known caches. */
void review_omissions(const struct omissions *omitted, struct strings *notices);
