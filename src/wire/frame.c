#include "wire/frame.h"

#include <sodium.h>

enum {
    HEADER_BYTES = 8, /* the type and the head's length */
    TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES,
};

struct nonce {
    unsigned char bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct nonce next_nonce(struct cipher *cipher)
{
    struct nonce nonce = {{0}};
    put_u64(nonce.bytes, cipher->counter++);
    return nonce;
}

void frame_encode(struct buffer *out, struct cipher *cipher, const struct message *message)
{
    size_t start = out->length;
    buffer_add(out, (char[FRAME_LENGTH_BYTES + HEADER_BYTES]){0}, FRAME_LENGTH_BYTES + HEADER_BYTES);
    if (message->head)
        json_append(out, message->head);
    size_t head_length = out->length - start - FRAME_LENGTH_BYTES - HEADER_BYTES;
    buffer_add(out, message->body.data, message->body.length);
    size_t plain_length = out->length - start - FRAME_LENGTH_BYTES;
    if (cipher->enabled)
        buffer_add(out, (char[TAG_BYTES]){0}, TAG_BYTES);

    unsigned char *frame = (unsigned char *)out->data + start, *content = frame + FRAME_LENGTH_BYTES;
    put_u32(frame, (uint32_t)(out->length - start - FRAME_LENGTH_BYTES));
    put_u32(content, (uint32_t)message->type);
    put_u32(content + 4, (uint32_t)head_length);
    if (cipher->enabled) {
        struct nonce nonce = next_nonce(cipher);
        crypto_aead_chacha20poly1305_ietf_encrypt(content, NULL, content, plain_length, frame,
                                                  FRAME_LENGTH_BYTES, NULL, nonce.bytes, cipher->key);
    }
}

int64_t frame_decode(char *data, size_t length, struct cipher *cipher, struct message *message,
                     struct error *err)
{
    if (length < FRAME_LENGTH_BYTES)
        return 0;
    size_t announced = get_u32(data), tag = cipher->enabled ? TAG_BYTES : 0;
    if (announced < HEADER_BYTES + tag || announced > LINK_MAX_MESSAGE)
        return error_set(err, "received a frame of impossible length (%zu bytes)", announced);
    if (length - FRAME_LENGTH_BYTES < announced)
        return 0;

    unsigned char *content = (unsigned char *)data + FRAME_LENGTH_BYTES;
    if (cipher->enabled) {
        struct nonce nonce = next_nonce(cipher);
        if (crypto_aead_chacha20poly1305_ietf_decrypt(content, NULL, NULL, content, announced,
                                                      (unsigned char *)data, FRAME_LENGTH_BYTES, nonce.bytes,
                                                      cipher->key) < 0)
            return error_set(err, "received a frame that was tampered with");
    }
    size_t payload = announced - tag - HEADER_BYTES, head_length = get_u32(content + 4);
    if (head_length > payload)
        return error_set(err, "received a frame whose head is longer than itself");
    const char *head = (char *)content + HEADER_BYTES;
    *message =
        (struct message){(int)(get_u32(content) & 0xffff), NULL, {head + head_length, payload - head_length}};
    if (head_length && !(message->head = json_parse((struct bytes){head, head_length}, err)))
        return error_wrap(err, "received a damaged frame");
    return (int64_t)(FRAME_LENGTH_BYTES + announced);
}
