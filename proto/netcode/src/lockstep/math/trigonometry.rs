//! Angles, in radians.
//!
//! `cordic` overflows, divides by zero or loops for long on some arguments. So it gets them reduced
//! to a safe range, and with spare bits that are rounded away afterwards.

use fixed::types::{I32F32, I64F64};

use super::Fixed;
use super::number::UNIT;

/// Twelve bits finer than [`Fixed`].
type Fine = fixed::types::I20F44;

impl Fixed {
    /// A quarter of a turn.
    pub const FRAC_PI_2: Self = Self::from_bits(0x1_921F_B544);
    /// Half a turn.
    pub const PI: Self = Self::from_bits(0x3_243F_6A89);
    /// A whole turn.
    pub const TAU: Self = Self::from_bits(0x6_487E_D511);

    /// The sine and the cosine, each within one step of the truth.
    pub fn sin_cos(self) -> (Self, Self) {
        let angle = I64F64::from(self.0).abs() % I64F64::TAU;
        let (sin, cos) = cordic::sin_cos(Fine::from_num(angle));
        (round(sin) * self.signum(), round(cos))
    }

    /// The sine.
    #[must_use]
    pub fn sin(self) -> Self {
        self.sin_cos().0
    }

    /// The cosine.
    #[must_use]
    pub fn cos(self) -> Self {
        self.sin_cos().1
    }

    /// The sine over the cosine.
    #[must_use]
    pub fn tan(self) -> Self {
        let (sin, cos) = self.sin_cos();
        sin / cos
    }

    /// The angle of the point (`x`, `self`), from -π to π and within one step. Zero at the origin.
    #[must_use]
    pub fn atan2(self, x: Self) -> Self {
        angle_of(x.wide(), self.wide())
    }

    /// The angle with this tangent, from -π/2 to π/2.
    #[must_use]
    pub fn atan(self) -> Self {
        self.atan2(Self::ONE)
    }

    /// The angle with this sine, from -π/2 to π/2. Anything beyond ±1 counts as ±1.
    #[must_use]
    pub fn asin(self) -> Self {
        let (sin, cos) = self.on_unit_circle();
        angle_of(cos, sin)
    }

    /// The angle with this cosine, from 0 to π. Anything beyond ±1 counts as ±1.
    #[must_use]
    pub fn acos(self) -> Self {
        let (cos, sin) = self.on_unit_circle();
        angle_of(cos, sin)
    }

    /// Itself and the other coordinate, in units of 2⁻⁶².
    fn on_unit_circle(self) -> (i128, i128) {
        const FINER: u32 = 30;
        let known = self.clamp(-Self::ONE, Self::ONE).wide() << FINER;
        (known, ((UNIT << FINER).pow(2) - known.pow(2)).isqrt())
    }
}

/// `x` and `y` are in any one unit, and fit 65 bits.
fn angle_of(x: i128, y: i128) -> Fixed {
    let (short, long) = (x.abs().min(y.abs()), x.abs().max(y.abs()));
    let slope = (short << Fine::FRAC_NBITS).checked_div(long).unwrap_or(0);
    let mut angle = cordic::atan(Fine::from_bits(slope as i64));
    if y.abs() > x.abs() {
        angle = Fine::FRAC_PI_2 - angle;
    }
    if x < 0 {
        angle = Fine::PI - angle;
    }
    if y < 0 { -round(angle) } else { round(angle) }
}

fn round(value: Fine) -> Fixed {
    let half_step = Fine::from_num(I32F32::DELTA) / 2;
    Fixed((value + half_step).to_num())
}
