"""`rtl mcp`, under the official client."""

import json
import tempfile
import unittest
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters
from support import EPOCH_NS, RTL, RUNAWAY, command_line, write_trace


class Agent:
    def __init__(self, client):
        self.client = client

    async def ask(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert not result.is_error, text
        assert len(text.encode()) <= 30_000, len(text)
        return json.loads(text)

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def open(self, path, **selection):
        return (await self.ask("open_trace", paths=[path], **selection))["run"]


class Server(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.outside = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.outside / "traces"
        self.folder.mkdir()
        self.trace = write_trace(self.folder / "a.csv")

    @asynccontextmanager
    async def agent(self, *flags):
        server = StdioServerParameters(command=RTL, args=["mcp", str(self.folder), *flags])
        async with Client(server) as client:
            yield Agent(client)

    async def test_every_tool_answers_and_nothing_is_written(self):
        slower = write_trace(self.folder / "b.csv", gemm_ns=900)
        async with self.agent() as agent:
            tools = (await agent.client.list_tools()).tools
            names = ["open_trace", "summary", "schema", "sql", "whatif", "diff"]
            self.assertEqual([tool.name for tool in tools], names)
            self.assertTrue(all(tool.annotations.read_only_hint for tool in tools))

            run, other = await agent.open("a.csv"), await agent.open(str(slower))
            summary = await agent.ask("summary", run=run)
            self.assertEqual(
                summary["kernel_stats"], command_line("summary", self.trace)["kernel_stats"]
            )
            tables = (await agent.ask("schema", run=run))["tables"]
            self.assertIn("kernel_stats", [table["name"] for table in tables])
            columns = (await agent.ask("schema", run=run, table="ops"))["columns"]
            self.assertEqual((columns[0]["name"], columns[0]["type"]), ("id", "INTEGER"))
            gain = await agent.ask("whatif", run=run, speedup=["gemm=2"])
            expected = command_line("whatif", self.trace, "--speedup=gemm=2")
            self.assertEqual((gain["saved_ns"], gain["saved_ns"] > 0), (expected["saved_ns"], True))
            diff = await agent.ask("diff", baseline=[run], candidate=[other], fail_above=3)
            self.assertEqual((diff["verdict"], diff["gate"]), ("regressed", "failed"))

            one_gpu = await agent.open("a.csv", gpus=[1])
            self.assertEqual(sorted(self.outside.rglob("*")), [self.folder, self.trace, slower])
            self.trace.unlink()
            query = "SELECT count(*) AS ops, min(start_ns) AS start FROM ops"
            answer = await agent.ask("sql", run=one_gpu, query=query)
            self.assertEqual(answer, {"rows": [{"ops": 1000, "start": EPOCH_NS + 100}]})

    async def test_an_answer_says_what_was_cut(self):
        async with self.agent() as agent:
            run = await agent.open("a.csv")
            answer = await agent.ask("summary", run=run, limit=1)
            self.assertIn("top 1 of 2 kernels", answer["cut"][0])
            answer = await agent.ask("sql", run=run, query="SELECT id FROM ops")
            self.assertEqual(len(answer["rows"]), 50)
            self.assertIn("more than 50 rows", answer["cut"][0])
            answer = await agent.ask("sql", run=run, query="SELECT * FROM ops", max_rows=10**6)
            self.assertIn(f"only its first {len(answer['rows'])} of 1000", answer["cut"][1])
            answer = await agent.ask("sql", run=run, query="SELECT repeat('é', 99999) AS text")
            self.assertIn("1 texts end in …", answer["cut"][0])

    async def test_a_bad_or_runaway_query_leaves_the_run_open(self):
        async with self.agent("--time-limit", "5s") as agent:
            run = await agent.open("a.csv")
            refusal = await agent.refusal("sql", run=run, query="SELECT total FROM kernel_stats")
            self.assertIn("did you mean `total_ns`", refusal)
            self.assertIn("time limit", await agent.refusal("sql", run=run, query=RUNAWAY))
            with self.assertRaises(MCPError):
                await agent.client.call_tool("sql", {"run": run, "query": RUNAWAY}, 0.5)
            for query in ["COPY ops TO 'out.csv'", "ATTACH 'new.db' AS new", "DELETE FROM ops"]:
                self.assertIn("read-only", await agent.refusal("sql", run=run, query=query))
            self.assertIn("no run `run9`", await agent.refusal("summary", run="run9"))
            self.assertIn("unknown field `sql`", await agent.refusal("sql", run=run, sql="x"))
            self.assertEqual((await agent.ask("summary", run=run))["overview"]["ops"], 2000)

    async def test_nothing_outside_the_folders_is_read(self):
        private = write_trace(self.outside / "private.csv")
        beside = self.outside / "traces-of-another"
        beside.mkdir()
        (self.folder / "link.csv").symlink_to(private)
        (self.folder / "ranks").mkdir()
        (self.folder / "ranks/more").symlink_to(self.outside)
        paths = [private, "../private.csv", "../absent.csv", "..", "link.csv", "ranks", beside]
        async with self.agent() as agent:
            for path in [*map(str, paths), "../store@latest"]:
                refusal = await agent.refusal("open_trace", paths=["a.csv", path])
                self.assertIn(f"is not under {self.folder.resolve()}", refusal)
            run = await agent.open("a.csv")
            refusal = await agent.refusal("sql", run=run, query=f"SELECT * FROM '{private}'")
            self.assertIn("no such table", refusal)

    async def test_a_file_that_is_read_with_another_is_held_to_the_folders_too(self):
        kernels = (
            "Kind,Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\nKERNEL_DISPATCH,2,k,1,2\n"
        )
        (self.folder / "1_kernel_trace.csv").write_text(kernels)
        (self.outside / "agents.csv").write_text("Node_Id,Agent_Type,Name\n2,GPU,gfx942\n")
        async with self.agent() as agent:
            await agent.open("1_kernel_trace.csv")
            (self.folder / "1_agent_info.csv").symlink_to(self.outside / "agents.csv")
            refusal = await agent.refusal("open_trace", paths=["1_kernel_trace.csv"])
            self.assertIn("1_agent_info.csv is not under", refusal)

    async def test_the_run_that_was_used_longest_ago_makes_room(self):
        write_trace(self.trace, ops=4)
        async with self.agent() as agent:
            runs = [await agent.open("a.csv") for _ in range(8)]
            await agent.ask("schema", run=runs[0])
            self.assertEqual((await agent.ask("open_trace", paths=["a.csv"]))["closed"], runs[1])
