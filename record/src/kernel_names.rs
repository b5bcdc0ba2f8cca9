//! Names kernels as rocm-trace-lite does, since its users' queries match on those names.

use foldhash::HashSet;

#[derive(Default)]
pub(crate) struct KernelNames {
    taken: HashSet<String>,
}

impl KernelNames {
    /// Demangled, without parameters. It is asked once for each symbol, and never gives two the same
    /// name: a later overload keeps its parameters.
    pub(crate) fn of(&mut self, symbol: &str) -> String {
        let full = rtl_analyze::demangle(symbol);
        // The dots mark a symbol that could be read only in part.
        let readable = if full.contains('…') { [symbol; 2] } else { [shortened(&full), &full] };
        let free = readable.into_iter().find(|name| !self.taken.contains(*name));
        let name = free.unwrap_or(symbol).to_owned();
        self.taken.insert(name.clone());
        name
    }
}

fn shortened(full: &str) -> &str {
    let name = full.strip_prefix("void ").filter(|_| full.contains("::")).unwrap_or(full);
    let mut depth = 0;
    let opens_last_bracket = |character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    };
    let parameters = name.rfind(opens_last_bracket).filter(|&at| at > 0 && name.ends_with(')'));
    parameters.map_or(name, |at| &name[..at])
}
