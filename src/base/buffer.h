/* Bytes: a borrowed view, and a growing buffer. */
#pragma once

#include "base/alloc.h"

struct bytes {
    const char *data;
    size_t length;
};

/* Starts as {0}. Once anything was added, `data` also ends in a NUL that `length` does not count. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_release)

struct bytes bytes_of(const char *text);
struct bytes buffer_bytes(const struct buffer *buffer);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Room for `length` more bytes at the returned address; buffer_resize then says how many are in use. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_resize(struct buffer *buffer, size_t length);
/* Removes bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);
/* The content as a string for the caller to free, never NULL; the buffer is empty afterwards. */
char *buffer_take(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

/* Little-endian numbers, as in every binary format of muster's. */
void put_u32(void *at, uint32_t value);
void put_u64(void *at, uint64_t value);
uint32_t get_u32(const void *at);
uint64_t get_u64(const void *at);
