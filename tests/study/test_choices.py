"""The `choice` check reads the one letter that an answer chooses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.checks.check import Check
from harness.study.checks.choices import read_choice
from harness.study.hooks import Answer

OPTIONS = "A) Iron\nB) Salt\nC) Neon\nD) Tin\n"
FORMS = [
    *("@", "@.", "(@)", "@)", "[@]", "**@**", "`@`", "$@$", " @\n", '"@"', "[[@]]"),
    *("Answer: @", "ANSWER: @", "**Answer:** @", "**Answer: @**", "Answer:\n\n**@.** Neon"),
    *("The answer is @, a noble gas.", "The answer is (@).", "The correct option is **@**."),
    *("The answer is @ because it is inert.", "Final answer: option @", "## Answer\n@"),
    *(r"\boxed{@}", r"$\boxed{\text{@}}$", r"\boxed{\textbf{(@)}\ 12}", "<answer>@</answer>"),
    *('{"answer": "@"}', "答案是@。", "Die Antwort ist @.", "The answer to this question is @."),
    *("@. Neon", "@) A noble gas", "(@) Neon", "**@. Neon**", "@: neon", "@ - neon", "Option @"),
    *("I think it is @.", "I'd go with @.", "I choose @", "@ is correct.", "Definitely @."),
    *("@, because vitamin K is no gas.", "A noble gas is inert, so @.", "Answer: I think @."),
    *("Not G. It's @.", "The answer is @, not G or H.", "G is wrong, and so the answer is @."),
    *("The answer is G. Wait, it is @.", "Answer: G\nOn checking again:\nAnswer: @"),
    *("Answer: @\n\nG) is a metal.\nH) is a salt.", "@\n\nG) is a metal.\nH) is a salt."),
    *("G) Iron - incorrect\n@) Neon - correct", "Option G is wrong. Option @ is the best."),
    *("The answer is @. If it were solid, the answer would be G.", "@. Washington, D.C."),
    *("Answer: @ (it boils at -246 °C)", "The answer is @, I believe.", "Answer: @. E. coli"),
    *("G) is a metal. H) is a salt. Therefore, @.", "Answer: @\nThe answer is G only if solid."),
    *("@\n\nSome think the answer is G.", "At first the answer is G. But it floats, so @."),
    *("Answer: @. The answer is G only for solids.", "@) Neon. G is correct only in a vacuum."),
    "Your answer is G, which is incorrect. It should be @.",
    "The correct answer is @.\n\nWhy not the other answers:\nG) A metal\nH) A salt",
    "The answer is @.\n\nLet me check each answer:\n" + OPTIONS,
    "@ is the best answer. A common mistake is to choose G.",
    "The answer is @.\n\nPossible answers are G, H and J.",
    f"Looking at each answer:\n\n{OPTIONS}\nSo @.",
    f"Let's go through the answers:\n{OPTIONS}\n@",
    OPTIONS + "\nThe answer is @.",
    OPTIONS + "\n**@**",
]
FORMS += [
    *("Neon (@)", "Neon (@) is the noble gas.", "The gas that never reacts is neon (@)."),
    *("That would be option @.", "The noble gas is:\n\n@) Neon", "I cannot be sure. Probably @."),
    *("(@) Neon, since (G) is a metal.", "Option @ fits, as neon is inert."),
]


def chosen_letter(text):
    return read_choice(text).letter


@pytest.mark.parametrize("letter", "ABI")
@pytest.mark.parametrize("form", FORMS)
def test_the_chosen_letter_is_read(form, letter):
    assert chosen_letter(form.replace("@", letter)) == letter


@pytest.mark.parametrize("text", ["c", "(c)", "c) neon", "answer: c", "The answer is c.", "\uff23"])
def test_a_small_or_wide_letter_is_read(text):
    assert chosen_letter(text) == "C"


@pytest.mark.parametrize(
    "text",
    [
        *("", "I cannot say.", "I'm not sure.", "A noble gas.", "The answer is a noble gas."),
        *("Answer: A noble gas", "A or B", "A, B", "A B C D", "AB", "A/B", "Both A and C."),
        *(
            "The answer is A or B.",
            "Answer: A, C",
            "The answer is either (A) or (B).",
            "(a) or (b)",
        ),
        *(
            "Answer: A (iron) or B (salt)",
            "It is B, or maybe C.",
            r"\boxed{A, B}",
            "Answer: a or b",
        ),
        *("The answer is not B.", "B is wrong.", "I don't think the answer is B.", "Not B"),
        *("A is correct. B is correct.", "It has vitamin C.", "Use C++.", "None of them", "2"),
        *("A. Iron or B. Salt", "The answers are B and D.", "A\nB", "It could be A, B, C or D."),
        "That depends on the coefficient (h). I cannot choose.",
        "That depends on the coefficient (H).",
        "We need the enthalpy (H) of the reaction, which is not given.",
        "Planck's constant (h) relates the two.",
        "(i) Find the mass. (ii) Find the speed",
        "The force acts over a distance (d).",
        "(a) The work is 5 J. (b) The speed is",
        "a) The work is 5 J and b) the speed is 2 m/s.",
        "(A) Iron is a metal. (B) Salt dissolves in water",
        "Neon is inert. If we look at (A)",
        "Let's start with option A.",
        "Option A says that iron is inert, but",
        "Let's check each option:\n(A) Iron is a metal",
        "(A) Iron is a metal, which",
        "Option B is tempting. I cannot decide.",
        OPTIONS,
        "Let's go through the answers:\n" + OPTIONS,
    ],
)
def test_an_answer_that_chooses_no_single_letter_has_none(text):
    assert chosen_letter(text) is None


@pytest.mark.parametrize(
    ("text", "rule", "stated"),
    [
        ("B", "letter alone", None),
        (r"It is inert. \boxed{B}", "box", None),
        ("The answer is B.", "stated answer", None),
        ("I would pick B.", "preference", None),
        ("B) Neon", "label", None),
        ("Probably B", "only mention", None),
        ("No idea.", "none", None),
        ("The answer is A. Wait, it is B.", "second thought", ["A", "B"]),
        ("Answer: A\nAnswer: B", "stated answer", ["A", "B"]),
        ("The answer is A or B.", "stated answer", ["A", "B"]),
        (r"The answer is A. \boxed{B}", "box", ["A", "B"]),
    ],
)
def test_a_grade_names_its_rule_and_any_second_choice(text, rule, stated):
    details = Check("c", "choice", value="B").grade(Answer(text, {})).details
    assert (details["rule"], details.get("choices_stated")) == (rule, stated)


def test_the_report_counts_the_answers_that_state_two_choices(study):
    study.configure(tables='[[checks]]\nname = "letter"\nkind = "choice"\nvalue = "B"')
    study.script('return "Answer: A\\nAnswer: B" if "Canada" in seen.prompt else "B"')
    study.stage().sweep()
    said = "2 answers state more than one choice"
    assert said in study("--report").out and said in (study / "ledger/report.html").read_text()


def test_a_long_answer_is_read_at_both_ends():
    assert chosen_letter("Answer: B\n" + "Neon is inert. " * 5000) == "B"
    assert chosen_letter("Neon is inert. " * 5000 + "Answer: B") == "B"


@pytest.mark.slow
@given(st.lists(st.sampled_from([*"ABIab().,:*\n ", "answer is ", "or ", r"\boxed{", "}"])))
def test_a_chosen_letter_is_one_that_the_answer_holds(pieces):
    assert chosen_letter("".join(pieces)) in {None, *map(str.upper, pieces)}


@pytest.mark.parametrize(
    ("first", "cell", "letter"),
    [(0, "0", "A"), (0, "3.0", "D"), (0, "[1, 9]", "J"), (1, "1", "A"), (1, "C", "C")],
)
def test_an_options_number_stands_for_its_letter(first, cell, letter):
    check = Check("c", "choice", "key", numbered_from=first)
    passed = [each for each in "ACDJ" if check.grade(Answer(each, {"key": cell})).passed]
    assert passed == [letter]


def test_where_numbers_start_is_never_guessed():
    with pytest.raises(ValueError, match="set numbered_from = 0 or 1"):
        Check("c", "choice", "key").entry.vet("1")
    with pytest.raises(ValueError, match="0 is no option's number, counting from 1"):
        Check("c", "choice", "key", numbered_from=1).wanted({"key": "0"})
