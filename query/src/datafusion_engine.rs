//! The DataFusion engine, taught to answer as SQLite does.
//!
//! A statement is parsed ([`parse`]), its columns are named ([`naming`]), SQLite's meaning is spelled
//! out in it ([`grouping`], [`rewrite`], [`operators`]), and it is planned ([`planner`]) so as to
//! keep the row order that SQLite's users rely on ([`row_order`]). [`checkpoint`], [`guarded`] and
//! [`spill`] keep it within its limits.

mod calculator;
mod checkpoint;
#[cfg_attr(not(feature = "cluster"), path = "datafusion_engine/cluster/absent.rs")]
pub(crate) mod cluster;
mod diagnose;
mod functions;
mod grouping;
mod guarded;
mod lineage;
mod listing;
mod naming;
mod operators;
mod parse;
mod planner;
mod pool;
mod provider;
mod repair;
mod rewrite;
mod row_order;
mod spill;
mod walk;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{Field, Schema};
use datafusion::common::DataFusionError;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use tokio::runtime::Builder;

use self::cluster::Cluster;
pub(crate) use self::functions::names as function_names;
use self::planner::{Planned, Planner};
use crate::catalog::{BATCH_ROWS, Catalog, View};
use crate::limits::Watch;
use crate::rows::{CANCEL_POLL, Sink};
use crate::{ColumnInfo, Error, MemoryLimit};

/// Functions and settings. It holds no table, so every session shares it.
static STATE: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new().with_batch_size(BATCH_ROWS);
    let options = config.options_mut();
    options.sql_parser.collect_spans = true;
    options.sql_parser.default_null_ordering = "nulls_min".into();
    options.sql_parser.enable_subquery_sort_elimination = false;
    // Scans are split over the cores already, and dealing rows out again would shuffle them.
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.repartition_joins = false;
    SessionStateBuilder::new_with_default_features().with_config(config).build()
});

/// Runs `work` on threads of its own. A step of a plan may keep its thread for minutes, so in a
/// common pool one query would starve the rest; this way the system shares out the cores.
fn on_own_threads<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.thread_name("query worker").thread_stack_size(16 << 20).enable_all();
    let runtime = runtime.build().map_err(Error::new)?;
    let outcome = runtime.block_on(work);
    // Steps that are under way stop only once the reader has heard that the query is over.
    runtime.shutdown_background();
    outcome
}

pub(crate) fn run(
    catalog: &Catalog,
    sql: &str,
    cluster: Option<&Cluster>,
    sink: &Sink,
) -> Result<(), Error> {
    let planned = Planner::new(catalog).watched(&sink.watch).plan(sql)?;
    on_own_threads(async {
        let mut work = std::pin::pin!(execute(catalog, planned, cluster, sink));
        loop {
            match tokio::time::timeout(CANCEL_POLL, &mut work).await {
                Ok(result) => break result,
                Err(_) => sink.watch.check()?,
            }
        }
    })
}

pub(crate) fn columns(catalog: &Catalog, view: &View) -> Result<Vec<ColumnInfo>, Error> {
    let planned = Planner::new(catalog).plan_view(view)?;
    let columns = planned.plan.schema().fields().iter().zip(planned.names);
    Ok(columns.map(|(field, name)| ColumnInfo { name, ..ColumnInfo::of(field) }).collect())
}

pub(crate) fn column_sources(catalog: &Catalog, sql: &str) -> Result<Vec<Option<String>>, Error> {
    let plan = Planner::new(catalog).plan(sql)?.plan;
    let source = |place| {
        let (table, column) = lineage::source(&plan, place)?;
        catalog.find(&table).map(|table| format!("{}.{column}", table.name()))
    };
    Ok((0..plan.schema().fields().len()).map(source).collect())
}

async fn execute(
    catalog: &Catalog,
    planned: Planned,
    cluster: Option<&Cluster>,
    sink: &Sink,
) -> Result<(), Error> {
    let failed = |error: DataFusionError| match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => sink.watch.stop(sink.watch.out_of_memory()),
        // As the reason why the query stopped, it is not put down to the engine.
        _ if diagnose::cause::<rtl_store::Error>(&error).is_some() => {
            sink.watch.stop(diagnose::plainly(&error))
        }
        _ => diagnose::plainly(&error),
    };
    let config = match cluster {
        Some(cluster) => cluster.configure(STATE.config()).await?,
        None => STATE.config().clone(),
    };
    if let LogicalPlan::Explain(explain) = &planned.plan {
        let plan = row_order::physical_plan((*explain.plan).clone(), &config).await;
        return describe(&*plan.map_err(failed)?, sink);
    }
    // A store may be of any size, so its queries spill even where no limit was asked for.
    let free = (catalog.is_store() && cluster.is_none()).then(MemoryLimit::tightest).flatten();
    let context = Arc::new(context_of(config, &sink.watch, free).map_err(failed)?);
    let plan = row_order::physical_plan(planned.plan, context.session_config()).await;
    let mut batches = row_order::in_order(plan.map_err(failed)?, context);
    // A failure before the first row then comes before any heading is printed.
    let mut next = batches.next().await.transpose().map_err(failed)?;
    let types = batches.schema();
    let fields = types.fields().iter().zip(planned.names);
    let fields = fields.map(|(field, name)| Field::new(name, field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    sink.start(Arc::clone(&schema), planned.notes)?;
    while let Some(batch) = next {
        if batch.num_rows() > 0 {
            let named = RecordBatch::try_new(Arc::clone(&schema), batch.columns().into());
            sink.batch(named.map_err(Error::new)?)?;
        }
        next = batches.next().await.transpose().map_err(failed)?;
    }
    Ok(())
}

fn context_of(
    config: SessionConfig,
    watch: &Arc<Watch>,
    free: Option<MemoryLimit>,
) -> Result<TaskContext, DataFusionError> {
    let config = config.with_extension(Arc::clone(watch));
    let context = TaskContext::from(&*STATE).with_session_config(config);
    match (watch.room, free) {
        (Some(room), _) => spill::within(room, room / 2, context),
        (None, Some(free)) => spill::within(free.left, usize::MAX, context),
        (None, None) => Ok(context),
    }
}

/// The plan that would run, a row for each line.
fn describe(plan: &dyn ExecutionPlan, sink: &Sink) -> Result<(), Error> {
    let text = displayable(plan).indent(false).to_string();
    let lines: ArrayRef = Arc::new(StringViewArray::from_iter_values(text.lines()));
    let batch = RecordBatch::try_from_iter([("plan", lines)]).map_err(Error::new)?;
    sink.start(batch.schema(), Vec::new())?;
    sink.batch(batch)
}
