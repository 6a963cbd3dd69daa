//! `genPrivateKey "dsa"`: a 2048-bit key with a 256-bit subgroup. The crypto library has no DSA, and nothing here signs.

use num_bigint::BigUint;

use super::der;
use crate::Fault;
use crate::functions::random;

const MODULUS_BITS: u64 = 2048;
const SUBGROUP_BITS: u64 = 256;

pub(super) fn generate() -> Result<String, Fault> {
    let one = BigUint::from(1_u8);
    let q = find_prime(SUBGROUP_BITS, &BigUint::from(2_u8))?;
    let p = find_prime(MODULUS_BITS, &(&q << 1))?;
    let cofactor = (&p - 1_u8) / &q;
    let g = (2_u32..).map(|base| BigUint::from(base).modpow(&cofactor, &p)).find(|g| *g != one).unwrap_or_default();
    let x = random_below(&(&q - 1_u8))? + 1_u8;
    let y = g.modpow(&x, &p);
    let fields = [BigUint::ZERO, p, q, g, y, x].map(|number| der::unsigned(&number.to_bytes_be()));
    Ok(der::to_pem("DSA PRIVATE KEY", &der::sequence(&fields)))
}

/// 64 spare bits make the remainder as good as uniform.
fn random_below(bound: &BigUint) -> Result<BigUint, Fault> {
    Ok(BigUint::from_bytes_be(&random::bytes(bound.bits().div_ceil(8) as usize + 8)?) % bound)
}

/// A random prime of `bits` bits that is one more than a multiple of `step`.
fn find_prime(bits: u64, step: &BigUint) -> Result<BigUint, Fault> {
    let half = BigUint::from(1_u8) << (bits - 1);
    loop {
        let candidate = (&half + random_below(&half)?) / step * step + 1_u8;
        if candidate.bits() == bits && is_prime(&candidate)? {
            return Ok(candidate);
        }
    }
}

/// Trial division, then Miller-Rabin with as many rounds as FIPS 186 asks for. `number` is large and odd.
fn is_prime(number: &BigUint) -> Result<bool, Fault> {
    const ROUNDS: usize = 64;
    if (3_u32..2000).step_by(2).any(|divisor| number % divisor == BigUint::ZERO) {
        return Ok(false);
    }
    let minus_one = number - 1_u8;
    let twos = minus_one.trailing_zeros().unwrap_or_default();
    for _ in 0..ROUNDS {
        let power = (random_below(&(number - 3_u8))? + 2_u8).modpow(&(&minus_one >> twos), number);
        let is_one = power == BigUint::from(1_u8);
        let mut squares = std::iter::successors(Some(power), |power| Some(power * power % number)).take(twos as usize);
        if !is_one && !squares.any(|square| square == minus_one) {
            return Ok(false);
        }
    }
    Ok(true)
}
