#pragma once
#include <CommonCrypto/CommonCryptoError.h>
#include <stddef.h>

CCCryptorStatus CCRandomGenerateBytes(void *bytes, size_t count);
