//! The functions of SQLite's optional maths library, defined once for both engines.

pub(crate) struct MathFunction {
    pub(crate) name: &'static str,
    pub(crate) arity: usize,
    /// It rounds, so an integer passes through it unchanged.
    pub(crate) keeps_integers: bool,
    apply: fn(&[f64]) -> f64,
}

impl MathFunction {
    /// NULL outside the function's domain.
    pub(crate) fn apply(&self, arguments: &[f64]) -> Option<f64> {
        Some((self.apply)(arguments)).filter(|value| value.is_finite())
    }
}

const fn real(name: &'static str, arity: usize, apply: fn(&[f64]) -> f64) -> MathFunction {
    MathFunction { name, arity, keeps_integers: false, apply }
}

const fn rounding(name: &'static str, apply: fn(&[f64]) -> f64) -> MathFunction {
    MathFunction { name, arity: 1, keeps_integers: true, apply }
}

pub(crate) static MATH: &[MathFunction] = &[
    rounding("ceil", |x| x[0].ceil()),
    rounding("ceiling", |x| x[0].ceil()),
    rounding("floor", |x| x[0].floor()),
    rounding("trunc", |x| x[0].trunc()),
    real("exp", 1, |x| x[0].exp()),
    real("ln", 1, |x| x[0].ln()),
    real("log", 1, |x| x[0].log10()),
    real("log10", 1, |x| x[0].log10()),
    real("log2", 1, |x| x[0].log2()),
    real("mod", 2, |x| x[0] % x[1]),
    real("pow", 2, |x| x[0].powf(x[1])),
    real("power", 2, |x| x[0].powf(x[1])),
    real("sqrt", 1, |x| x[0].sqrt()),
];
