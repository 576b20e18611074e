"""The tracks of asyncio tasks, in both timeline formats."""

from support.synthetic import Image
from support.timelines import (
    ARGUMENTS,
    ARROWS,
    TASK_CREATED,
    TASK_ENDED,
    TASK_RUNS,
    TRACK_NAME,
    Timeline,
    arguments_by_slice,
    both_formats,
    name_task,
)

pytestmark = both_formats

TASK_SLICES = f"""select {TRACK_NAME}, name, depth, ts, ts + dur from slice
                  where category = 'task' order by 1, ts, depth"""


def run(thread, task, start, end):
    return thread.extended(start, TASK_RUNS, [task]).extended(end, TASK_RUNS, [0])


def write_tasks(directory):
    image = Image()
    main, helper, spawn = map(image.symbol, ["main", "helper", "spawn"])
    thread = image.thread().call(0, main).call(2, helper).exit(4, helper)
    name_task(thread.extended(10, TASK_CREATED, [1]), 10, 1, "Task-1")
    thread.extended(20, TASK_RUNS, [1]).call(22, spawn).extended(25, TASK_CREATED, [2])
    thread.exit(28, spawn).extended(30, TASK_RUNS, [2]).extended(40, TASK_RUNS, [0])
    thread.extended(60, TASK_RUNS, [1]).extended(65, TASK_ENDED, [1]).extended(70, TASK_RUNS, [0])
    name_task(thread, 80, 1, "renamed").exit(100, main)
    image.write(directory)


def test_a_task_has_its_life_runs_waits_and_creator(tmp_path, suffix):
    write_tasks(tmp_path)
    slices, arrows, arguments = Timeline(tmp_path, suffix).ask(TASK_SLICES, ARROWS, ARGUMENTS)
    assert slices == [
        ["renamed", "renamed", 0, 10, 70],
        ["renamed", "waiting", 1, 11, 20],
        ["renamed", "running", 1, 20, 30],
        ["renamed", "waiting", 1, 30, 60],
        ["renamed", "running", 1, 60, 70],
        ["task-2", "task-2", 0, 25, 100],
        ["task-2", "waiting", 1, 26, 30],
        ["task-2", "running", 1, 30, 40],
        ["task-2", "waiting", 1, 40, 100],
    ]
    assert arrows == [["main", "renamed"], ["spawn", "task-2"]]
    assert arguments_by_slice(arguments) == {
        "renamed": {"runs": 2, "ran_ns": 20, "waited_ns": 40},
        "task-2": {"runs": 1, "ran_ns": 10, "waited_ns": 65, "unfinished": 1},
    }


def test_a_window_clips_tasks(tmp_path, suffix):
    write_tasks(tmp_path)
    slices, arguments = Timeline(tmp_path, suffix, "--from=24ns", "--to=35ns").ask(
        TASK_SLICES, ARGUMENTS
    )
    assert slices == [
        ["task-2", "task-2", 0, 25, 35],
        ["task-2", "waiting", 1, 26, 30],
        ["task-2", "running", 1, 30, 35],
    ]
    assert "unfinished" not in arguments_by_slice(arguments)["task-2"]


def test_a_task_that_moves_between_threads(tmp_path, suffix):
    image = Image()
    later, earlier, creator = image.thread(), image.thread(), image.symbol("creator")
    name_task(run(later, 1, 50, 60), 60, 1, "last").extended(70, TASK_ENDED, [1])
    earlier.call(0, creator).extended(10, TASK_CREATED, [1]).exit(15, creator)
    run(name_task(earlier, 15, 1, "first"), 1, 20, 30)
    image.write(tmp_path)
    slices, arrows = Timeline(tmp_path, suffix).ask(TASK_SLICES, ARROWS)
    assert slices == [
        ["last", "last", 0, 10, 70],
        ["last", "running", 1, 20, 30],
        ["last", "running", 1, 50, 60],
    ]
    assert arrows == [["creator", "last"]]


def test_many_tasks_keep_to_the_budget(tmp_path, suffix):
    image = Image()
    main = image.symbol("main")
    thread, now, count = image.thread().call(0, main), 0, 40_000
    for task in range(1, count + 1):
        life = 1000 if task % 1000 == 0 else 10
        thread.extended(now + 1, TASK_CREATED, [task]).extended(now + life, TASK_ENDED, [task])
        now += life
    # A late name must not bring back a task that was left out.
    name_task(thread, now, 1, "short").exit(now + 5000, main)
    image.write(tmp_path)
    timeline = Timeline(tmp_path, suffix, "--max-slices=160")
    assert "left out 39,960 tasks" in timeline.stderr
    lives = timeline.ask("select name from slice where category = 'task' and depth = 0 order by ts")
    assert lives == [[f"task-{task}"] for task in range(1000, count + 1, 1000)]
