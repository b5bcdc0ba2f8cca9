use crate::columns::Encoded;
use crate::{Error, Run};

/// Makes one file of a run.
pub(crate) struct Job<'a> {
    pub(crate) is_table: bool,
    pub(crate) name: String,
    pub(crate) encode: Box<dyn Fn() -> Result<Encoded, Error> + Sync + 'a>,
}

impl<'a> Job<'a> {
    pub(crate) fn table(
        name: &str,
        encode: impl Fn() -> Result<Encoded, Error> + Sync + 'a,
    ) -> Self {
        Self { is_table: true, name: name.into(), encode: Box::new(encode) }
    }

    pub(crate) fn trace(
        name: &str,
        encode: impl Fn() -> Result<Encoded, Error> + Sync + 'a,
    ) -> Self {
        Self { is_table: false, ..Self::table(name, encode) }
    }

    pub(crate) fn path(&self, Run { name: run, id, .. }: &Run) -> String {
        match &self.name {
            table if self.is_table => format!("tables/{table}/{run}/{id}.parquet"),
            file => format!("traces/{run}/{id}/{file}"),
        }
    }
}
