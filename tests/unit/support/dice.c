#include "support/dice.h"

/* SplitMix64. */
static uint64_t roll(struct dice *dice)
{
    uint64_t value = dice->state += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

int dice_between(struct dice *dice, int64_t low, int64_t high)
{
    return (int)(low + (int64_t)(roll(dice) % (uint64_t)(high - low + 1)));
}

bool dice_chance(struct dice *dice, int percent)
{
    return dice_between(dice, 1, 100) <= percent;
}

void dice_fill(struct dice *dice, struct buffer *out, size_t length, const char *alphabet)
{
    char *room = buffer_reserve(out, length);
    FOR_EACH (byte, room, length)
        *byte = (char)(alphabet ? alphabet[roll(dice) % strlen(alphabet)] : (char)roll(dice));
    buffer_resize(out, out->length + length);
}
