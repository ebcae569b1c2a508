"""`collect`, on downloads laid out as Canvas and Moodle lay them out."""

import json
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

from classes import LESSON, class_with, download, snapshot, solved, zipped
from commands import refusal, say
from gradschool import limits
from gradschool.classroom.sample import answered

NOTEBOOK = f"{LESSON}.ipynb"


@pytest.fixture
def root(tmp_path):
    return class_with(tmp_path / "class", {}, lessons=["01_graph", LESSON])


def collect(root, files, *options, lesson="02"):
    return say(root, "collect", lesson, download(root.parent, files), *options)


def stored(root, stage="submitted"):
    files = [path for path in (root / stage).rglob("*") if path.is_file()]
    return {x.relative_to(root / stage).as_posix().replace(f"/{LESSON}/", "/"): x.read_bytes() for x in files}


def test_canvas_names_in_any_script_late_marks_and_litter(root):
    printed = collect(
        root,
        {
            f"doejane_101_9001_{NOTEBOOK}": "a",
            "van_der_berg_LATE_102_9002_my work (1).ipynb": "b",
            "山田太郎_103_9003_10_final.ipynb": "c",
            "team_2_10004_9004_work.ipynb": "d",
            "LATE_anon_aB3xZ_9005_work.ipynb": "e",
            "शर्मा_106_9006_work.ipynb": "f",
            "typist_107_text.html": "<p>see my email</p>",
            "doejane_101_9007_timestamp.txt": "2001-01-01",
            "__MACOSX/._doejane_101_9001_x.ipynb": "",
            ".DS_Store": "",
            "notes.txt": "",
        },
    )
    students = ["doejane_101", "van_der_berg_102", "山田太郎_103", "team_2_10004", "anon_aB3xZ", "शर्मा_106"]
    assert stored(root) == {f"{x}/{NOTEBOOK}": y.encode() for x, y in zip(students, "abcdef", strict=True)}
    assert "7 students in a Canvas download" in printed
    assert "Marked late:\n    van_der_berg_102\n    anon_aB3xZ\n" in printed
    assert "typist_107: They handed in no file" in printed
    assert "Not placed:\n    notes.txt" in printed
    assert "MACOSX" not in printed


def test_names_in_utf8_that_the_zip_does_not_declare(root):
    data = zipped({"mXXller_101_9001_a.ipynb": "a"}).replace(b"mXXller", "müller".encode())
    (root / "canvas.zip").write_bytes(data)
    say(root, "collect", "2", "canvas.zip")
    assert list(stored(root)) == [f"müller_101/{NOTEBOOK}"]


@pytest.mark.parametrize("joint", ["/", "_/", "_"])
def test_moodle_folders_and_flat_files(root, joint):
    printed = collect(
        root,
        {
            f"Zoë O'Neil_11_assignsubmission_file{joint}{NOTEBOOK}": "a",
            f"Zoë O'Neil_11_assignsubmission_onlinetext{joint}onlinetext.html": "hello",
            f"Wei Li_12_assignsubmission_file{joint}hw.ipynb": "b",
            f"Wei Li_13_assignsubmission_file{joint}hw.ipynb": "c",
        },
    )
    assert stored(root) == {
        f"Zoë_O_Neil/{NOTEBOOK}": b"a",
        f"Wei_Li_12/{NOTEBOOK}": b"b",
        f"Wei_Li_13/{NOTEBOOK}": b"c",
    }
    assert "It has no submission times" in printed


def test_a_moodle_student_is_one_student_in_every_lesson_and_a_namesake_is_another(root):
    collect(root, {"Wei Li_12_assignsubmission_file/a.ipynb": "first"})
    collect(
        root,
        {"Wei Li_13_assignsubmission_file/a.ipynb": "namesake", "Al B_14_assignsubmission_file/a.ipynb": "x"},
    )
    collect(root, {"Al B_77_assignsubmission_file/a.ipynb": "y"}, lesson="01")
    assert stored(root) == {
        f"Wei_Li/{NOTEBOOK}": b"first",
        f"Wei_Li_13/{NOTEBOOK}": b"namesake",
        f"Al_B/{NOTEBOOK}": b"x",
        "Al_B/01_graph/01_graph.ipynb": b"y",
    }


@pytest.mark.parametrize("wrapper", ["", "week 3/", "a/b/"])
@pytest.mark.parametrize("as_zip", [False, True])
def test_a_plain_folder(root, wrapper, as_zip):
    files = {
        f"ada/{NOTEBOOK}": "a",
        "ada/helper.py": "h",
        "ada/hw_1_2_notes.txt": "n",
        f"bo/{LESSON}/x.ipynb": "b",
        f"bo/{LESSON}/timestamp.txt": "2027-01-01 00:00:00 UTC",
        "cy.ipynb": "c",
        f"di_{NOTEBOOK}": "d",
        "ed.zip": zipped({"work/x.ipynb": "e", "work/timestamp.txt": "2001-01-01"}),
        "marks.xlsx": "",
    }
    source = download(root.parent, {wrapper + name: text for name, text in files.items()})
    if not as_zip:
        zipfile.ZipFile(source).extractall(source := root.parent / "folder")
    assert "Not placed:\n    " + wrapper + "marks.xlsx" in say(root, "collect", "2", source)
    assert stored(root) == {
        **{
            f"{x}/{NOTEBOOK}": y.encode()
            for x, y in zip(["ada", "bo", "cy", "di", "ed"], "abcde", strict=True)
        },
        "ada/helper.py": b"h",
        "ada/hw_1_2_notes.txt": b"n",
        "bo/timestamp.txt": b"2027-01-01 00:00:00 UTC",
    }


@pytest.mark.parametrize("name", [f"ada/{NOTEBOOK}", "ada/hw.ipynb", "submitted/ada/hw.ipynb", "ada.ipynb"])
def test_a_plain_download_with_one_student(root, name):
    collect(root, {name: "a"})
    assert stored(root) == {f"ada/{NOTEBOOK}": b"a"}


def test_zips_inside_the_zip(root):
    handout = {
        f"handout/{NOTEBOOK}": "b",
        "handout/01_graph.ipynb": "another lesson",
        "handout/gradschool/verdict.py": "",
        "handout/gradschool/check/x.py": "",
        "handout/venv/lib/x.py": "",
        "handout/helper.py": "h",
    }
    inner = {
        "ada_101_9001_work.zip": zipped({"again.zip": zipped({"x.ipynb": "a"})}),
        "bo_102_9002_all.zip": zipped(handout),
    }
    collect(root, {"downloads/submissions.zip": zipped(inner)})
    assert stored(root) == {
        f"ada_101/{NOTEBOOK}": b"a",
        f"bo_102/{NOTEBOOK}": b"b",
        "bo_102/helper.py": b"h",
    }


def test_it_can_be_run_again_and_loses_nothing(root):
    first, second = {f"ada_101_9001_{NOTEBOOK}": "one"}, {f"adanew_LATE_101_9050_{LESSON}-1.ipynb": "two"}
    collect(root, first)
    (root / "submitted/ada_101" / LESSON / NOTEBOOK).write_text("one, mended")
    assert "1 unchanged" in collect(root, first)
    assert stored(root) == {f"ada_101/{NOTEBOOK}": b"one, mended"}
    assert "1 resubmitted" in collect(root, second)
    assert "1 older" in collect(root, first)
    assert stored(root) == {f"ada_101/{NOTEBOOK}": b"two"}
    assert list(stored(root, "superseded").values()) == [b"one, mended"]


def test_the_last_of_several_uploads_counts_and_work_put_in_by_hand_is_kept(root):
    (root / "submitted/ada_101" / LESSON).mkdir(parents=True)
    (root / "submitted/ada_101" / LESSON / "emailed.ipynb").write_text("by hand")
    collect(root, {"ada_101_10000_hw-1.ipynb": "new", "ada_101_9999_hw.ipynb": "old"})
    assert stored(root) == {f"ada_101/{NOTEBOOK}": b"new"}
    assert sorted(stored(root, "superseded").values()) == [b"by hand", b"old"]


def test_names_that_clash_or_that_a_file_system_refuses_are_all_kept(root):
    names = ["a.txt", "A.txt", "a.txt/b", "x?.txt", "x*.txt", "é" * 300 + ".txt"]
    collect(root, {f"Al_1_assignsubmission_file/{name}": str(number) for number, name in enumerate(names)})
    assert sorted(stored(root).values()) == [str(number).encode() for number in range(len(names))]


def stamped(name, *moment):
    return zipfile.ZipInfo(f"{name}_assignsubmission_file/a.ipynb", moment)


def test_moodles_file_times_are_kept_unless_they_are_the_time_of_zipping(root):
    collect(root, {stamped("Al_1", 2027, 1, 20, 9, 0, 0): "a", stamped("Bo_2", 2027, 1, 20, 9, 0, 2): "b"})
    assert not [name for name in stored(root) if "timestamp" in name]
    files = {stamped("Al_1", 2027, 1, 14, 9, 0, 0): "a", stamped("Bo_2", 2027, 1, 16, 0, 30, 0): "b"}
    collect(root, files, "--timezone", "Europe/Berlin")
    assert stored(root)["Bo/timestamp.txt"] == b"2027-01-15 23:30:00.000000 UTC"


@pytest.mark.parametrize(
    ("head", "who", "time"),
    [
        (
            "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,"
            "Last modified (submission),Last modified (grade)",
            "Participant ",
            "Friday, 15 January 2027, 11:10 PM",
        ),
        (
            "ID,Name,E-Mail,Status,Bewertung,Bestwertung,Änderbar,Abgabe,Bewertet",
            "Teilnehmer/in",
            "Freitag, 15. Januar 2027, 23:10",
        ),
        (
            "ID,Nom,Courriel,Statut,Note,Note maximale,Modifiable,Remis,Noté",
            "Participant",
            "vendredi 15 janvier 2027, 23:10",
        ),
    ],
)
def test_a_worksheet_gives_the_times_and_who_is_missing(root, head, who, time):
    rows = [
        head,
        f'{who}1,Al B,al@x.test,ok,,100.00,Yes,"{time}",-',
        f"{who}2,Cy D,cy@x.test,no,,100.00,Yes,-,-",
    ]
    (root / "sheet.csv").write_text("\n".join(rows), encoding="utf-8")
    files = {"Al B_1_assignsubmission_file/a.ipynb": "a"}
    printed = collect(root, files, "--roster", "sheet.csv", "--timezone", "America/New_York")
    assert stored(root)["Al_B/timestamp.txt"] == b"2027-01-16 04:10:00.000000 UTC"
    assert "Handed in nothing:\n    Cy_D\n" in printed
    (root / "sheet.csv").write_text("\n".join(rows).replace(time, "01/02/2027 23:10"), encoding="utf-8")
    assert "cannot be read with certainty" in refusal(
        root, "collect", "2", "../download.zip", "--roster", "sheet.csv"
    )


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    "name", ["../x.ipynb", "a/../../x.ipynb", "/x.ipynb", "..\\x.ipynb", "C:\\x.ipynb", link("bo/x.ipynb")]
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_archive_that_escapes_is_refused_before_anything_is_written(root, name, wrapped):
    files = {"ada_101_9001_a.ipynb": "a", name: "x"}
    path = download(root.parent, {"inner.zip": zipped(files)} if wrapped else files)
    before = snapshot(root.parent)
    assert "leads outside its folder. Nothing was collected." in refusal(root, "collect", "2", path)
    assert snapshot(root.parent) == before


def test_an_archive_past_the_limits_or_damaged_is_refused(root, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", limits.MEGABYTE)
    bomb = download(
        root.parent, {"ada_101_9001_a.ipynb": "a", "bo_102_9002_a.ipynb": bytes(2 * limits.MEGABYTE)}
    )
    assert "unpacks to over 1 MB" in refusal(root, "collect", "2", bomb)
    bomb.write_bytes(bomb.read_bytes()[:-30])
    assert "not a zip, or is cut short" in refusal(root, "collect", "2", bomb)
    assert "holds no student's work" in refusal(root, "collect", "2", download(root.parent, {"a.txt": ""}))
    assert "own submitted/" in refusal(root, "collect", "2", root)
    assert stored(root) == {}


def test_one_students_bad_archive_stays_packed_and_stops_nobody(root):
    bad = zipped({"../x.ipynb": "x"})
    printed = collect(root, {"ada_101_9001_a.ipynb": "a", "bo_102_9002_a.zip": bad})
    assert stored(root) == {f"ada_101/{NOTEBOOK}": b"a", "bo_102/a.zip": bad}
    assert "bo_102: a.zip was left packed" in printed


def test_a_link_in_a_folder_is_listed_and_not_followed(root):
    (folder := root.parent / "work").mkdir()
    (folder / "ada.ipynb").write_text("a")
    (folder / "bo.ipynb").symlink_to(root / "source" / LESSON / NOTEBOOK)
    assert "bo.ipynb: it is a link" in say(root, "collect", "2", folder)
    assert stored(root) == {f"ada/{NOTEBOOK}": b"a"}


@pytest.mark.parametrize("text", ["ada\r\nBo\r\n", "\ufeffName;Student ID\nAda L;ada\nBo M;Bo\n"])
def test_a_plain_roster(root, text):
    (root / "roster.csv").write_text(text, encoding="utf-8", newline="")
    assert "lists 2 students" in say(root, "roster", "roster.csv")
    assert collect(root, {"bo.ipynb": "b"}).endswith("Handed in nothing:\n    ada\n")
    assert list(stored(root)) == [f"Bo/{NOTEBOOK}"]


def test_a_damaged_or_newer_ledger_is_not_overwritten(root):
    path = download(root.parent, {"ada.ipynb": "a"})
    for text, cause in (("{", "is damaged"), (json.dumps({"format": 99}), "newer gradschool")):
        (root / "class.json").write_text(text)
        assert cause in refusal(root, "collect", "2", path)
        assert (root / "class.json").read_text() == text


FRIDAY, SUNDAY = "Friday, 15 January 2027, 11:10 PM", "Sunday, 17 January 2027, 9:00 AM"


def moodle_file(name, participant):
    return f"{name}_{participant}_assignsubmission_file/a.ipynb"


def worksheet(root, *students, time=FRIDAY):
    """Each student is a participant id, a name and an email address."""
    head = "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (submission)\n"
    rows = [f'Participant {x},{name},{email},Submitted,,100.00,"{time}"\n' for x, name, email in students]
    (root / "sheet.csv").write_text(head + "".join(rows), encoding="utf-8")
    return "--roster", "sheet.csv"


def work_in(root):
    return {x.partition("/")[0]: y.decode() for x, y in stored(root).items() if x.endswith(NOTEBOOK)}


def test_another_lessons_download_is_refused_but_one_wrong_notebook_is_not(root):
    right, wrong = solved(), answered("01")
    collect(root, {"ada_1234567_98765001_a.ipynb": right, "bo_1234568_98765002_a.ipynb": wrong})
    before = snapshot(root)
    other = {"ada_1234567_98765101_a.ipynb": wrong, "bo_1234568_98765102_a.zip": zipped({"a.ipynb": wrong})}
    assert "is work for 01_graph" in refusal(root, "collect", "2", download(root.parent, other))
    assert snapshot(root) == before


def test_namesakes_who_were_taken_for_one_student_never_share_a_folder(root):
    collect(root, {moodle_file("Wei Li", 11): "a"}, lesson="01")
    collect(root, {moodle_file("Wei Li", 22): "b"})
    collect(root, {moodle_file("Wei Li", 11): "a"}, *worksheet(root, (11, "Wei Li", "a@x")), lesson="01")
    both = worksheet(root, (21, "Wei Li", "a@x"), (22, "Wei Li", "b@x"))
    collect(root, {moodle_file("Wei Li", 21): "late a", moodle_file("Wei Li", 22): "b"}, *both)
    assert work_in(root) == {"Wei_Li": "b", "Wei_Li_21": "late a"}


def test_a_name_that_two_students_have_is_not_given_to_the_first(root):
    collect(root, {moodle_file("Wei Li", 11): "a"}, lesson="01")
    collect(root, {moodle_file("Wei Li", 12): "b"}, lesson="01")
    assert "New to the class:\n    Wei_Li_22\n" in collect(root, {moodle_file("Wei Li", 22): "b"})


def test_students_who_share_an_email_address_stay_apart(root):
    for lesson, first in (("01", 11), ("02", 21)):
        roster = worksheet(root, (first, "Al", "home@x"), (first + 1, "Bo", "home@x"))
        collect(
            root, {moodle_file("Al", first): "a", moodle_file("Bo", first + 1): "b"}, *roster, lesson=lesson
        )
    assert work_in(root) == {"Al": "a", "Bo": "b"}


@pytest.mark.parametrize("emails", [("a@x", "b@x"), ("", "")])
@pytest.mark.parametrize("roster_first", [False, True])
def test_a_worksheet_entered_before_or_after_collecting_splits_no_namesake(root, emails, roster_first):
    worksheet(root, (11, "Wei Li", emails[0]), (12, "Wei Li", emails[1]))
    if roster_first:
        say(root, "roster", "sheet.csv")
    collect(root, {moodle_file("Wei Li", 11): "a", moodle_file("Wei Li", 12): "b"})
    assert "The class has 2." in say(root, "roster", "sheet.csv")
    assert work_in(root) == {"Wei_Li_11": "a", "Wei_Li_12": "b"}


def test_a_blind_worksheet_in_another_language_names_nobody_by_their_status(root):
    (root / "sheet.csv").write_text(
        "ID,Status,Bewertung,Bestwertung,Änderbar,Abgabe,Bewertet\n"
        'Teilnehmer/in11,Abgegeben,,"100,00",Ja,"Freitag, 15. Januar 2027, 23:10",-\n'
        'Teilnehmer/in12,Keine Abgabe,,"100,00",Ja,-,-\n',
        encoding="utf-8",
    )
    collect(root, {moodle_file("Teilnehmerin", 11): "a"}, "--roster", "sheet.csv")
    assert work_in(root) == {"Teilnehmer_in11": "a"}


def test_a_roster_with_nobody_in_the_download_enters_nobody(root):
    collect(root, {moodle_file("Al", 11): "a"}, *worksheet(root, (11, "Al", "a@x")))
    for time in (SUNDAY, "-"):
        roster = worksheet(root, (71, "Al", "a@x"), (72, "Bo", "b@x"), time=time)
        before = snapshot(root)
        assert "lists nobody" in refusal(root, "collect", "2", "../download.zip", *roster)
        assert snapshot(root) == before


def test_a_plain_download_goes_by_the_logins_and_names_of_an_lms_roster(root):
    (root / "sheet.csv").write_text(
        "LastName,FirstName,ID,SIS User ID,SIS Login ID,Section\n"
        "Doe,Jane,1234567,0091,jd@x.test,A\nRoe,Rick,1234568,0092,rr,A\n"
        "Li,Wei,1234569,0093,wl1,A\nLi,Wei,1234570,0094,wl2,A\nStudent,Test,999999,,8f1a,A\n"
    )
    printed = collect(
        root, {"jd.ipynb": "a", "Rick Roe/x.ipynb": "b", "0094.ipynb": "c"}, "--roster", "sheet.csv"
    )
    assert work_in(root) == {"doejane_1234567": "a", "roerick_1234568": "b", "liwei_1234570": "c"}
    assert printed.endswith("Handed in nothing:\n    liwei_1234569\n")
    unclear = download(root.parent, {"Wei Li.ipynb": "?"})
    assert "'liwei_1234569' or 'liwei_1234570'" in refusal(root, "collect", "2", unclear)


@pytest.mark.parametrize("names", [("Eve", "eve"), ("Al B", "Al_B")])
def test_plain_names_that_would_share_a_folder_are_refused(root, names):
    path = download(root.parent, {f"{name}.ipynb": name for name in names})
    assert "It is not clear who" in refusal(root, "collect", "2", path)
    assert stored(root) == {}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"ada_2027_1_hw.ipynb": "a", "bo_2027_1_hw.ipynb": "b"},
            {"ada_2027_1_hw": "a", "bo_2027_1_hw": "b"},
        ),
        (
            {"ada.zip": zipped({"hw.ipynb": "a", "out/run_1_20_loss.png": ""}), "bo.ipynb": "b"},
            {"ada": "a", "bo": "b"},
        ),
        ({"ada.zip": zipped({"hw.ipynb": "a", "data/x.csv": ""})}, {"ada": "a"}),
        ({"all.zip": zipped({"hw/ada.ipynb": "a", "hw/bo.ipynb": "b"})}, {"ada": "a", "bo": "b"}),
        (
            {f"ada_{NOTEBOOK}": "a", "ada_01_graph.ipynb": "x", "bo/01_graph/hw.ipynb": "y"},
            {"ada": "a"},
        ),
        (
            {
                "ada_1234567_98765001_a.ipynb": "a",
                "bo_1234568_98765002_b.zip": zipped({"b.ipynb": "b"}),
                **{f"bo_1234568_98765002_b/{name}": "b" for name in ("b.ipynb", "x.py", "y.py")},
            },
            {"ada_1234567": "a", "bo_1234568": "b"},
        ),
        (
            {"all.zip": zipped({moodle_file("Al", 1): "a"}), f"all/{moodle_file('Al', 1)}": "a"},
            {"Al": "a"},
        ),
    ],
    ids=["numbers", "a picture", "data", "zipped twice", "two lessons", "opened in place", "zipped and not"],
)
def test_layouts_that_resemble_others(root, files, expected):
    collect(root, files)
    assert work_in(root) == expected
    assert {path.name for path in (root / "submitted").iterdir()} == set(expected)


def test_a_comment_does_not_replace_a_notebook_and_an_upload_set_aside_is_listed(root):
    printed = collect(root, {"ada_late_101_9001_hw-1.ipynb": "a", "ada_late_101_9002_hw-2.ipynb": "b"})
    assert "ada_101: hw-1.ipynb is in superseded/" in printed
    assert "Marked late" in printed
    collect(root, {"ada_101_text.html": "See my notebook."})
    assert work_in(root) == {"ada_101": "b"}


def test_an_older_plain_download_is_known_by_its_timestamp(root):
    for work, day in (("new", 15), ("old", 10)):
        collect(root, {"ada/a.ipynb": work, "ada/timestamp.txt": f"2027-01-{day} 12:00:00 UTC"})
    assert work_in(root) == {"ada": "new"}


def test_a_resubmission_with_the_old_worksheet_is_flagged_until_a_fresh_one_comes(root):
    collect(root, {moodle_file("Al", 1): "a"}, *worksheet(root, (1, "Al", "a@x")), "--timezone", "UTC")
    assert "gives its old time" in collect(root, {moodle_file("Al", 1): "b"}, "--roster", "sheet.csv")
    fresh = worksheet(root, (1, "Al", "a@x"), time=SUNDAY)
    said = collect(root, {moodle_file("Al", 1): "b"}, *fresh)
    assert ("old time" in said, "new submission time" in said) == (False, True)
    assert "new submission time" not in collect(root, {moodle_file("Al", 1): "b"}, *fresh)
    assert stored(root)["Al/timestamp.txt"] == b"2027-01-17 09:00:00.000000 UTC"
    dayless = worksheet(root, (1, "Al", "a@x"), time="17 January 2027")
    assert "with certainty" in refusal(root, "collect", "2", "../download.zip", *dayless)


def test_dates_in_a_zip_give_way_to_a_worksheet_and_to_signs_of_two_downloads(root):
    days = {"Al_1": (20, 0), "Bo_2": (20, 2), "Cy_3": (22, 0), "Di_4": (22, 2)}
    files = {stamped(name, 2027, 1, day, 9, 0, second): name for name, (day, second) in days.items()}
    collect(root, files, *worksheet(root, (1, "Al", "a@x")), "--timezone", "UTC")
    assert [name for name in stored(root) if "timestamp" in name] == ["Al/timestamp.txt"]
    collect(
        root, {stamped("Al_1", 2027, 1, 20, 9, 0, 0): "Al_1", stamped("Bo_2", 2027, 1, 9, 9, 0, 0): "Bo_2"}
    )
    assert stored(root)["Al/timestamp.txt"] == b"2027-01-15 23:10:00.000000 UTC"


def test_a_change_of_time_zone_lists_what_was_read_in_the_old_one(root):
    collect(root, {moodle_file("Al", 1): "a"}, *worksheet(root, (1, "Al", "a@x")), "--timezone", "UTC")
    say(root, "due", "1", "2027-01-08")
    printed = say(root, "due", "2", "2027-01-15", "--timezone", "Europe/Berlin")
    assert "01_graph is due Sat 2027-01-09 00:59 CET" in printed
    assert "The submission times of 02_indexing" in printed
    collect(root, {moodle_file("Al", 1): "a"}, "--roster", "sheet.csv")
    assert stored(root)["Al/timestamp.txt"] == b"2027-01-15 22:10:00.000000 UTC"


@pytest.mark.parametrize("heading", ["student_id", "Username"])
def test_a_registrars_roster_is_not_taken_for_a_worksheet(root, heading):
    (root / "roster.csv").write_text(f"{heading},First,Term,Year\ns1001,Al,1,2027\ns1002,Al,2,2027\n")
    printed = collect(root, {"s1001.ipynb": "a"}, "--roster", "roster.csv")
    assert printed.endswith("Handed in nothing:\n    s1002\n")


def test_a_sheets_accents_may_be_decomposed_and_a_dash_is_no_student(root):
    (root / "sheet.csv").write_text('Student,ID,Section\n"Mu\u0308ller, Al",101,A\n', encoding="utf-8")
    collect(root, {"mülleral_101_9001_a.ipynb": "a"}, "--roster", "sheet.csv")
    assert work_in(root) == {"mülleral_101": "a"}
    (root / "sheet.csv").write_text("student_id\n---\n")
    assert "lists no students" in refusal(root, "roster", "sheet.csv")


@pytest.mark.parametrize("survives", range(4))
def test_a_killed_collect_does_not_let_an_older_download_win(root, monkeypatch, survives):
    def versions(upload):
        return {f"{name}_10{i}_{upload}{i}_a.ipynb": str(upload) for i, name in enumerate(["ada", "bo"])}

    def rename_or_die(path, target, rename=Path.rename):
        renames.append(path)
        # A copy taken now is the folder as a kill would leave it.
        if len(renames) == survives + 1:
            shutil.copytree(root, killed)
        return rename(path, target)

    renames, killed = [], root.with_name("killed")
    collect(root, versions(7))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_or_die)
        patch.setattr(shutil, "move", rename_or_die)
        collect(root, versions(9))
    assert "collect` was cut short" in say(killed, "export")
    assert "2 older than the work already here" in collect(killed, versions(8))
    collect(killed, versions(9))
    assert set(stored(killed).values()) == {b"9"}
    assert {b"7", b"8"} <= set(stored(killed, "superseded").values())
    assert "cut short. Run" not in say(killed, "export")


@pytest.mark.parametrize(
    ("last", "is_student"),
    [
        ("Total,,10", False),
        ("Grand total:,2 students,10", False),
        ("student_id,name,credits", False),
        ("Durchschnitt,,5", False),
        ("Max,,5", False),
        ("max,Max Meier,5", True),
        ("totalo03,,5", True),
    ],
)
def test_a_row_that_sums_up_a_roster_is_no_student(root, last, is_student):
    (root / "r.csv").write_text(f"student_id,name,credits\nabara01,Ada Abara,5\nbell02,Bo Bell,5\n{last}\n")
    printed = say(root, "roster", "r.csv")
    assert f"The class has {2 + is_student}." in printed
    assert ("taken for no student" in printed) != is_student
