//! Sprig's `addf` and its kin, which calculate in decimal so that `addf 0.1 0.2` is `0.3`.

use num_bigint::{BigInt, Sign};

use crate::numbers::to_float;
use crate::{Fault, Function, Outcome, Type, Value, format};

/// The decimal places of a quotient.
const DIVISION_PLACES: i64 = 16;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("add1f", &[Type::Any], |call| reduce(&[call.arg(0).clone(), Value::int(1)], Decimal::add)),
    Function::new("addf", &[], |call| reduce(call.args(), Decimal::add)).variadic(Type::Any),
    Function::new("subf", &[Type::Any], |call| reduce(call.args(), Decimal::subtract)).variadic(Type::Any),
    Function::new("mulf", &[Type::Any], |call| reduce(call.args(), Decimal::multiply)).variadic(Type::Any),
    Function::new("divf", &[Type::Any], |call| reduce(call.args(), Decimal::divide)).variadic(Type::Any),
];

fn reduce(operands: &[Value], combine: fn(Decimal, Decimal) -> Result<Decimal, Fault>) -> Outcome {
    let mut operands = operands.iter().map(|operand| Decimal::new(to_float(operand)));
    let first = operands.next().unwrap_or_else(|| Decimal::new(0.0))?;
    let result = operands.try_fold(first, |result, operand| combine(result, operand?))?;
    Ok(format!("{}e{}", result.digits, result.exponent).parse().unwrap_or(f64::NAN).into())
}

/// `digits * 10^exponent`
struct Decimal {
    digits: BigInt,
    exponent: i64,
}

impl Decimal {
    /// The shortest decimal that identifies the float.
    fn new(number: f64) -> Result<Self, Fault> {
        let parse = |text: &str| {
            let (mantissa, exponent) = text.split_once('e')?;
            let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            Some(Self {
                digits: mantissa.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i64>().ok()? - places,
            })
        };
        parse(&format::float(number, b'e', None))
            .ok_or_else(|| Fault::safe("cannot create a decimal from infinity or NaN"))
    }

    /// The digits that the number has with a lower exponent.
    fn digits_at(self, exponent: i64) -> BigInt {
        self.digits * BigInt::from(10).pow((self.exponent - exponent) as u32)
    }

    fn add(self, other: Self) -> Result<Self, Fault> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent })
    }

    fn subtract(self, other: Self) -> Result<Self, Fault> {
        self.add(Self { digits: -other.digits, ..other })
    }

    fn multiply(self, other: Self) -> Result<Self, Fault> {
        Ok(Self { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// Rounds half away from zero.
    fn divide(mut self, other: Self) -> Result<Self, Fault> {
        if other.digits.sign() == Sign::NoSign {
            return Err(Fault::safe("decimal division by 0"));
        }
        self.exponent += DIVISION_PLACES;
        let (sign, exponent) = (self.digits.sign() * other.digits.sign(), self.exponent.min(other.exponent));
        let (dividend, divisor) = (self.digits_at(exponent), other.digits_at(exponent));
        let quotient = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        Ok(Self { digits: BigInt::from_biguint(sign, quotient), exponent: -DIVISION_PLACES })
    }
}
