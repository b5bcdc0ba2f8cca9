"""`rtl_gpu`, as a user has it. `scripts/wheel` runs these on the installed wheel too."""

import os
import signal
import tempfile
import threading
import time
import unittest
from pathlib import Path

import duckdb
import nbclient
import nbformat
import polars
import rtl_gpu
from support import EPOCH_NS, RTL, RUNAWAY, command_line, write_trace


class Package(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.trace = write_trace(self.folder / "a.csv")
        self.run_ = self.enterContext(rtl_gpu.open(self.trace))

    def test_pandas_polars_and_duckdb_take_exact_integers(self):
        first = self.run_.sql("SELECT name, start_ns FROM ops WHERE id = 1")
        expected = [("gemm", EPOCH_NS + 100)]
        self.assertEqual(list(first.to_pandas().itertuples(index=False, name=None)), expected)
        self.assertEqual(polars.from_arrow(first).rows(), expected)
        self.assertEqual(duckdb.from_arrow(first).fetchall(), expected)

    def test_pyarrow_can_compute_on_text(self):
        ops = self.run_.sql("SELECT * FROM ops")
        totals = ops.group_by("name").aggregate([("duration_ns", "sum")]).sort_by("name")
        self.assertEqual(totals["duration_ns_sum"].to_pylist(), [100_000, 700_000])
        self.assertEqual(ops.take([0])["name"].to_pylist(), ["gemm"])

    def test_a_table_of_many_batches_is_the_command_lines(self):
        trace = write_trace(self.folder / "long.csv", ops=70_000)
        with rtl_gpu.open(trace) as run:
            ops = run.table("ops")
            queried = run.sql("SELECT * FROM ops")
        self.assertTrue(ops.cast(queried.schema).equals(queried))
        self.assertEqual(ops.to_pandas()["name"].value_counts()["gemm"], 35_000)
        self.assertEqual(ops.group_by("name").aggregate([]).num_rows, 2)
        self.assertGreater(ops["id"].num_chunks, 2)
        last = command_line("sql", trace, "SELECT * FROM ops WHERE id = 70000")
        self.assertEqual(ops.slice(69_999).to_pylist(), last)

    def test_every_table_has_its_columns_even_with_no_rows(self):
        for name in self.run_.tables():
            self.assertGreater(self.run_.table(name).num_columns, 0, name)
        self.assertEqual(self.run_.sql("SELECT id FROM ops WHERE 0").column_names, ["id"])

    def test_the_trace_is_read_once_and_views_stay(self):
        self.trace.unlink()
        self.run_.sql("CREATE VIEW gemms AS SELECT * FROM ops WHERE name = 'gemm'")
        self.assertEqual(self.run_.table("gemms").num_rows, 1000)

    def test_selections_are_the_command_lines(self):
        query = "SELECT gpu, count(*) AS ops FROM ops GROUP BY 1"
        rows = rtl_gpu.open(self.trace, gpu=[1], from_="50%").sql(query).to_pylist()
        self.assertEqual(rows, command_line("sql", self.trace, "--gpu=1", "--from=50%", query))
        self.assertLess(rows[0]["ops"], 1000)

    def test_errors_are_ours(self):
        with self.assertRaisesRegex(rtl_gpu.Error, r"(?s)no such column: total.*`total_ns`"):
            self.run_.sql("SELECT total FROM kernel_stats")
        with self.assertRaisesRegex(rtl_gpu.Error, "no such table: opz"):
            self.run_.table("opz")
        with self.assertRaisesRegex(rtl_gpu.Error, "absent.db"):
            rtl_gpu.open(self.trace, self.folder / "absent.db")
        with self.assertRaisesRegex(rtl_gpu.Error, "invalid value 'soon' for '--to"):
            rtl_gpu.open(self.trace, to="soon")
        self.run_.close()
        with self.assertRaisesRegex(rtl_gpu.Error, "closed"):
            self.run_.table("ops")

    def test_each_cut_trace_warns(self):
        self.trace.write_text(self.trace.read_text()[:-30])
        for _ in range(2):
            with self.assertWarnsRegex(rtl_gpu.TraceWarning, "file_cut"):
                rtl_gpu.open(self.trace)

    def test_ctrl_c_stops_a_query_and_keeps_the_run(self):
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with self.assertRaises(KeyboardInterrupt):
            self.run_.sql(RUNAWAY)
        self.assertEqual(self.run_.sql("SELECT count(*) AS n FROM ops").to_pylist(), [{"n": 2000}])
        stat = Path(f"/proc/{self.run_._process._child.pid}/stat")
        ticks = [None, stat.read_text().split()[13]]
        while ticks[-1] != ticks[-2]:
            self.assertLess(len(ticks), 100, "the query still runs")
            time.sleep(0.3)
            ticks.append(stat.read_text().split()[13])

    def test_a_summary_and_a_diff_are_the_command_lines(self):
        expected = command_line("summary", self.trace)
        self.assertEqual(list(self.run_.summary()), list(expected))
        self.assertEqual(self.run_.summary()["overview"], expected["overview"])
        self.assertIn("&lt;b&gt;add", self.run_._repr_html_())

        expected = command_line("whatif", self.trace, "--speedup=gemm=2", "--free-host")
        gain = self.run_.whatif(speedup={"gemm": 2}, free_host=True)
        self.assertEqual(gain["changes"].to_pylist(), expected["changes"])
        self.assertEqual(gain["saved_ns"], expected["saved_ns"])

        slower = write_trace(self.folder / "b.csv", gemm_ns=900)
        result = rtl_gpu.diff(self.run_, slower, fail_above=3)
        self.assertEqual((result["verdict"], result["gate"]), ("regressed", "failed"))
        expected = command_line("diff", self.trace, slower)
        self.assertEqual(result["kernels"].to_pylist(), expected["kernels"])

    def test_kernels_can_be_paired(self):
        renamed = self.folder / "b.csv"
        renamed.write_text(self.trace.read_text().replace("gemm", "solve"))
        rows = rtl_gpu.diff(self.run_, renamed, pair="gemm=solve")["kernels"].to_pylist()
        expected = command_line("diff", self.trace, renamed, "--pair=gemm=solve")["kernels"]
        self.assertEqual((rows, len(rows)), (expected, 2))

    def test_a_report_names_nobody_and_replaces_no_input(self):
        page = self.run_.report(self.folder / "a.html").read_text()
        self.assertEqual(page, self.run_.report())
        self.assertNotIn(str(self.folder), page)
        with self.assertRaises(rtl_gpu.Error):
            self.run_.report(self.trace)

    def test_the_example_notebook_runs(self):
        notebook = nbformat.read(Path(__file__).parents[2] / "docs/example.ipynb", as_version=4)
        self.addCleanup(os.environ.__setitem__, "PATH", os.environ["PATH"])
        os.environ["PATH"] = f"{Path(RTL).parent}:{os.environ['PATH']}"
        where = {"metadata": {"path": str(self.folder)}}
        client = nbclient.NotebookClient(notebook, resources=where, startup_timeout=600)
        client.km = client.create_kernel_manager()
        client.km.transport, client.km.ip = "ipc", str(self.folder / "kernel")
        client.execute(cleanup_kc=True)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        self.assertIn(
            "Findings", "".join(it.get("data", {}).get("text/html", "") for it in outputs)
        )
