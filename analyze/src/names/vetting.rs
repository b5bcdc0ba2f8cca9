//! Decides whether a symbol is safe to give to cpp_demangle.
//!
//! That parser backtracks, and cannot be interrupted: a hundred bytes of `S_IS_I…` keep it busy for
//! hours. So a symbol first has to pass this recogniser of the grammar that kernels use, which
//! reads each byte once and adds up how often the parser might read it.

/// How many productions the parser may read, for each byte of a symbol.
const WORK_PER_BYTE: usize = 16;
const MOST_DEPTH: u32 = 96;

const UNARY: &[&str] = &["ad", "co", "de", "ng", "nt", "ps", "sp", "sz", "sZ", "az"];
const BINARY: &[&str] = &[
    "aa", "an", "cm", "dt", "dv", "eo", "eq", "ge", "gt", "ix", "le", "ls", "lt", "mi", "ml", "ne",
    "oo", "or", "pl", "pt", "rm", "rs",
];

pub(super) fn is_safe(symbol: &str) -> bool {
    let work_left = WORK_PER_BYTE * symbol.len();
    let mut reader = Reader { rest: symbol.as_bytes(), readings: 1, work_left, depth: 0 };
    reader.eat("_Z") && reader.encoding().is_some() && matches!(reader.rest, [] | [b'.', ..])
}

/// Each method reads the production of the Itanium C++ ABI that it is named after.
struct Reader<'a> {
    rest: &'a [u8],
    /// How many times the parser may read the present place.
    readings: usize,
    work_left: usize,
    depth: u32,
}

type Production<'a> = fn(&mut Reader<'a>) -> Option<()>;

impl<'a> Reader<'a> {
    fn encoding(&mut self) -> Option<()> {
        self.name()?;
        while !matches!(self.rest, [] | [b'E' | b'.', ..]) {
            self.nested(1, Self::r#type)?;
        }
        Some(())
    }

    fn name(&mut self) -> Option<()> {
        if self.eat("N") {
            self.skip(|byte| b"rVKRO".contains(&byte));
            self.until_end(1, Self::component)
        } else if self.eat("Z") {
            self.nested(1, Self::encoding)?;
            self.expect("E")?;
            self.nested(1, Self::name)?;
            if let [b'_', b'0'..=b'9', rest @ ..] = self.rest {
                self.rest = rest;
            }
            Some(())
        } else {
            let is_plain = matches!(self.rest, [b'0'..=b'9', ..]);
            if self.eat("St") && !self.rest.first()?.is_ascii_digit() {
                return None;
            }
            self.component()?;
            self.optional_arguments(if is_plain { 1 } else { 2 })
        }
    }

    fn component(&mut self) -> Option<()> {
        match *self.rest {
            [b'0'..=b'9', ..] => self.source_name(),
            [b'L', b'0'..=b'9', ..] => self.after(1).source_name(),
            [b'I', ..] => self.optional_arguments(1),
            [b'S', b'a'..=b'z', ..] | [b'C' | b'D', b'0'..=b'3', ..] => self.after(2).done(),
            [b'S' | b'T', ..] => self.after(1).index(),
            [b'U', b't', ..] => self.after(2).index(),
            [b'U', b'l', ..] => {
                self.after(2).until_end(2, Self::r#type).and_then(|()| self.index())
            }
            [b'M', ..] => self.after(1).done(),
            // Of the operators, conversions and literals go on with a type or a name.
            [b'c', b'v', ..] | [b'l', b'i', ..] => None,
            [b'a'..=b's', b'a'..=b'z' | b'A'..=b'Z', ..] => self.after(2).done(),
            _ => None,
        }
    }

    fn r#type(&mut self) -> Option<()> {
        match *self.rest {
            [b'P' | b'R' | b'O' | b'K' | b'V' | b'r', ..] => self.after(1).nested(1, Self::r#type),
            [b'C', b'd' | b'f', ..] => self.after(2).done(),
            [b'u', ..] => self.after(1).source_name(),
            [b'a'..=b'j' | b'l'..=b'o' | b's'..=b'z', ..] => self.after(1).done(),
            [b'U', b'0'..=b'9', ..] => {
                self.after(1).source_name().and_then(|()| self.nested(1, Self::r#type))
            }
            [b'D', b'F' | b'B' | b'U', ..] => {
                self.after(2).skip(|byte| byte.is_ascii_digit());
                self.eat_any(&["_", "b", "x"]).then_some(())
            }
            [b'D', b'p', ..] => self.after(2).nested(1, Self::r#type),
            [b'D', b't' | b'T', ..] => self.after(2).until_end(4, Self::expression),
            [b'D', b'v', ..] => self.after(2).sized_type(),
            [b'D', b'a'..=b'n' | b's' | b'u', ..] => self.after(2).done(),
            [b'A', ..] => self.after(1).sized_type(),
            [b'F', ..] => self.after(1).until_end(1, Self::r#type),
            [b'M', ..] => self.after(1).repeat(2, 1, Self::r#type),
            [b'N' | b'Z' | b'S' | b'T' | b'0'..=b'9', ..] => self.name(),
            _ => None,
        }
    }

    fn sized_type(&mut self) -> Option<()> {
        if self.skip(|byte| byte.is_ascii_digit()).is_empty() && !self.rest.starts_with(b"_") {
            self.nested(4, Self::expression)?;
        }
        self.expect("_")?;
        self.nested(1, Self::r#type)
    }

    fn optional_arguments(&mut self, readings: usize) -> Option<()> {
        if self.eat("I") { self.until_end(readings, Self::argument) } else { Some(()) }
    }

    fn argument(&mut self) -> Option<()> {
        match *self.rest {
            [b'L', ..] => self.literal(),
            [b'X', ..] => self.after(1).until_end(2, Self::expression),
            [b'J' | b'I', ..] => self.after(1).until_end(1, Self::argument),
            [b'T', b'n', ..] => self.after(2).repeat(2, 1, Self::argument),
            _ => self.r#type(),
        }
    }

    fn literal(&mut self) -> Option<()> {
        if self.after(1).eat("_Z") {
            self.nested(4, Self::encoding)?;
        } else {
            self.nested(4, Self::r#type)?;
            self.skip(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase());
        }
        self.expect("E")
    }

    fn expression(&mut self) -> Option<()> {
        let rest = self.rest;
        match *rest {
            [b'L', ..] => self.literal(),
            [b'T' | b'0'..=b'9', ..] => self.name(),
            [b'f', b'p', ..] => self.after(2).index(),
            [b's', b'r', ..] => self.after(2).nested(2, Self::unresolved_name),
            [b's' | b'a', b't', ..] => self.after(2).nested(2, Self::r#type),
            [b'c', b'l', ..] => self.after(2).until_end(1, Self::expression),
            [b'q', b'u', ..] => self.after(2).repeat(3, 1, Self::expression),
            [b't', b'l', ..] => {
                self.after(2).nested(2, Self::r#type)?;
                self.until_end(2, Self::expression)
            }
            [b'c', b'v', ..] | [b's', b'c', ..] => {
                self.after(2).nested(2, Self::r#type)?;
                self.nested(2, Self::expression)
            }
            _ if self.eat_any(UNARY) => self.nested(1, Self::expression),
            _ if self.eat_any(BINARY) => self.repeat(2, 1, Self::expression),
            _ => None,
        }
    }

    fn unresolved_name(&mut self) -> Option<()> {
        if self.rest.first()?.is_ascii_digit() {
            self.until_end(1, Self::component)?;
        } else {
            self.r#type()?;
        }
        self.source_name()?;
        self.optional_arguments(1)
    }

    fn source_name(&mut self) -> Option<()> {
        loop {
            let digits = self.skip(|byte| byte.is_ascii_digit());
            self.rest = self.rest.get(str::from_utf8(digits).ok()?.parse().ok()?..)?;
            // An ABI tag is one more name.
            if !self.eat("B") {
                return Some(());
            }
        }
    }

    fn index(&mut self) -> Option<()> {
        self.skip(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        self.expect("_")
    }

    /// Reads a production that the parser may try `readings` times.
    fn nested(&mut self, readings: usize, production: Production<'a>) -> Option<()> {
        self.readings *= readings;
        self.work_left = self.work_left.checked_sub(self.readings)?;
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return None;
        }
        production(self)?;
        self.depth -= 1;
        self.readings /= readings;
        Some(())
    }

    fn repeat(&mut self, times: usize, readings: usize, production: Production<'a>) -> Option<()> {
        (0..times).try_for_each(|_| self.nested(readings, production))
    }

    fn until_end(&mut self, readings: usize, production: Production<'a>) -> Option<()> {
        while !self.eat("E") {
            self.nested(readings, production)?;
        }
        Some(())
    }

    fn after(&mut self, bytes: usize) -> &mut Self {
        self.rest = &self.rest[bytes..];
        self
    }

    fn done(&self) -> Option<()> {
        Some(())
    }

    fn eat(&mut self, code: &str) -> bool {
        self.rest.strip_prefix(code.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, codes: &[&str]) -> bool {
        codes.iter().any(|code| self.eat(code))
    }

    fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let skipped;
        (skipped, self.rest) =
            self.rest.split_at(self.rest.iter().take_while(|&&b| wanted(b)).count());
        skipped
    }
}
