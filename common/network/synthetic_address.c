#include "common/network/synthetic_address.h"

#include "lib/digest.h"

#define BLOCK_SHIFT (32 - SYNTHETIC_BLOCK_LENGTH)
#define HOST_MASK (UINT32_MAX >> SYNTHETIC_BLOCK_LENGTH)

/* The public block for each of the eight /8 blocks of the reserved range, in order. */
static const uint32_t public_blocks[] = {11, 21, 22, 26, 28, 29, 30, 33};

uint32_t synthetic_address_of(const char *name)
{
    struct digest digest = digest_of_text(name);

    digest.text[2 * sizeof(uint32_t)] = '\0';
    return SYNTHETIC_RESERVED_RANGE.address |
           (uint32_t)strtoul(digest.text, NULL, 16) >> SYNTHETIC_RESERVED_RANGE.length;
}

uint32_t synthetic_address_to_public(uint32_t reserved)
{
    return public_blocks[(reserved >> BLOCK_SHIFT) % COUNT(public_blocks)] << BLOCK_SHIFT |
           (reserved & HOST_MASK);
}

uint32_t synthetic_address_to_reserved(uint32_t address)
{
    for (uint32_t i = 0; i < COUNT(public_blocks); i++)
        if (address >> BLOCK_SHIFT == public_blocks[i])
            return SYNTHETIC_RESERVED_RANGE.address | i << BLOCK_SHIFT | (address & HOST_MASK);
    return cidr_contains(SYNTHETIC_RESERVED_RANGE, address) ? address : 0;
}
