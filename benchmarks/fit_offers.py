"""Fit the prompt hook's relevance model on the `dev` split: fit_offers.py DATA

It needs PyTorch (the `train` extra), and overwrites the model's files in the package.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from common import load_records
from offer_cases import NO_SKILL_SETS, OfferCase, iterate_cases, load_cases, open_library

from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.relevance import classifier
from skillcull.core.search.relevance.features import MAX_WEIGHT, TERM_STATISTICS
from skillcull.core.search.retrieval.document import build_document
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.search.text.small_talk import SMALL_TALK_TERMS
from skillcull.core.utils.frontmatter import split_frontmatter

LIBRARY_SIZES = (5, 20, 50, 300, 2315)
TRUNCATED_LIBRARY_SIZES = (5, 50)
TRUNCATED_BODY_CHARACTERS = 200
FALSE_OFFER_RATE = 0.07
"""Below the 10% limit, to leave room for sampling error."""
MIN_DOCUMENT_FREQUENCY = 8
HIDDEN_UNITS = 16
FOLD_COUNT = 3
TRAINING_STEPS = 700


class RelevanceExample(NamedTuple):
    case: OfferCase
    library_size: int
    truncated: bool
    """Whether the skills' bodies were cut short, as in many personal libraries."""
    features: np.ndarray | None
    is_gold: list[bool]
    is_named: list[bool]


def build_vocabulary(skills: list[dict]) -> np.ndarray:
    """Topicality grows with the share of a term's skills that have it in their summary."""
    in_text, in_summary = Counter(), Counter()
    with tempfile.TemporaryDirectory() as directory, open_library(directory, skills) as library:
        for skill in library.list_skills():
            profile = build_document(skill, library.read_skill_text(skill))
            in_text.update(set(profile.full_text))
            in_summary.update(set(profile.summary))
    max_idf, rows = np.log(len(skills) / MIN_DOCUMENT_FREQUENCY), []
    for term, count in sorted(in_text.items()):
        if count >= MIN_DOCUMENT_FREQUENCY or term in SMALL_TALK_TERMS:
            idf = 0 if term in SMALL_TALK_TERMS else np.log(len(skills) / count) / max_idf
            topicality = np.sqrt((in_summary[term] + 0.8) / (count + 5))
            rows.append((term, round(MAX_WEIGHT * idf), round(MAX_WEIGHT * topicality)))
    return np.array(rows, TERM_STATISTICS)


def truncate_body(skill: dict) -> dict:
    body = split_frontmatter(skill["raw"])[1]
    return skill | {"raw": skill["raw"].removesuffix(body) + body[:TRUNCATED_BODY_CHARACTERS]}


def build_example(
    library: SkillLibrary, case: OfferCase, library_size: int, truncated: bool
) -> RelevanceExample:
    query = SearchQuery.from_task(case.prompt)

    def extract_features(searcher) -> tuple:
        scores = searcher.compute_scores(query)
        ids = scores.get_ranked_ids()[: classifier.CANDIDATE_COUNT]
        features = searcher.compute_features(query, scores, ids) if ids else None
        return ids, features, searcher.find_named_skills(case.prompt)

    ids, features, named_ids = library.run_with_searcher(extract_features)
    gold_ids = {skill_id for name, skill_id in library.get_ids().items() if name in case.gold}
    is_gold, is_named = ([i in subset for i in ids] for subset in (gold_ids, named_ids))
    return RelevanceExample(case, library_size, truncated, features, is_gold, is_named)


def collect_examples(skills: list[dict], cases: list[OfferCase]) -> list[RelevanceExample]:
    variants = [
        (skills, LIBRARY_SIZES, False),
        ([truncate_body(skill) for skill in skills], TRUNCATED_LIBRARY_SIZES, True),
    ]
    return [
        build_example(library, case, library_size, truncated)
        for variant, library_sizes, truncated in variants
        for library_size in library_sizes
        for library, case in iterate_cases(variant, cases, library_size)
    ]


def get_loss_weight(example: RelevanceExample) -> float:
    """Return 0 for an example that the model does not decide, or whose label is unreliable."""
    if example.features is None or any(example.is_named):
        return 0
    is_short = example.case.prompt_set == "short task"
    if example.case.gold:
        return (5 if is_short else 1) * any(example.is_gold)
    if is_short and example.library_size > 50:  # unlabelled skills often cover the same topic
        return 0
    return 3 if example.case.prompt_set in NO_SKILL_SETS else 2


def train_network(examples: list[RelevanceExample]) -> classifier.RelevanceModel:
    """Raise the best gold candidate's score, or lower the best score if there is no gold."""
    examples = [example for example in examples if get_loss_weight(example)]
    rows = np.concatenate([example.features for example in examples])
    means, deviations = rows.mean(axis=0), rows.std(axis=0)
    inputs = np.zeros((len(examples), classifier.CANDIDATE_COUNT, len(means)), np.float32)
    masks = np.zeros(inputs.shape[:2], bool)
    for index, example in enumerate(examples):
        inputs[index, : len(example.features)] = (example.features - means) / deviations
        masks[index, : len(example.features)] = example.is_gold if example.case.gold else True
    inputs, masks = torch.from_numpy(inputs), torch.from_numpy(masks)
    labels = torch.tensor([float(bool(example.case.gold)) for example in examples])
    weights = torch.tensor([float(get_loss_weight(example)) for example in examples])

    torch.manual_seed(0)
    hidden, output = (
        torch.nn.Linear(len(means), HIDDEN_UNITS),
        torch.nn.Linear(HIDDEN_UNITS, 1, False),
    )
    network = torch.nn.Sequential(hidden, torch.nn.Tanh(), output)
    optimizer = torch.optim.Adam(network.parameters(), 0.03)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, TRAINING_STEPS)
    for _ in range(TRAINING_STEPS):
        batch = torch.randint(len(examples), (1024,))
        logits = network(inputs[batch])[..., 0].masked_fill(~masks[batch], -1e4).amax(dim=1)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, labels[batch], weights[batch]
        )
        penalty = 1e-3 * (hidden.weight.square().sum() + output.weight.square().sum())
        optimizer.zero_grad()
        (loss + penalty).backward()
        optimizer.step()
        schedule.step()
    hidden_weights = hidden.weight.detach().numpy().T / deviations[:, None]
    return classifier.RelevanceModel(
        hidden_weights=hidden_weights,
        hidden_biases=hidden.bias.detach().numpy() - means @ hidden_weights,
        output_weights=output.weight.detach().numpy()[0],
        library_sizes=np.array(LIBRARY_SIZES),
        thresholds=np.zeros(len(LIBRARY_SIZES)),
    )


def calibrate_thresholds(examples: list[RelevanceExample]) -> np.ndarray:
    """For each size, the lowest threshold that holds `FALSE_OFFER_RATE` in cross-validation."""
    labels = {e.case.prompt: min(e.case.gold) for e in examples if e.case.gold}
    keys = [labels.get(example.case.prompt, example.case.prompt) for example in examples]
    folds = [crc32(key.encode()) % FOLD_COUNT for key in keys]
    best_scores = {}
    for fold in range(FOLD_COUNT):
        model = train_network([e for e, f in zip(examples, folds, strict=True) if f != fold])
        for example, example_fold in zip(examples, folds, strict=True):
            if example_fold == fold and not example.case.gold and not example.truncated:
                key = example.library_size, example.case.prompt_set
                best_scores.setdefault(key, []).append(get_best_score(model, example))
    thresholds = [
        max(
            np.quantile(best_scores[size, prompt_set], 1 - FALSE_OFFER_RATE, method="higher")
            for prompt_set in ("task", *NO_SKILL_SETS)
        )
        for size in LIBRARY_SIZES
    ]
    return np.maximum.accumulate(thresholds)


def get_best_score(model: classifier.RelevanceModel, example: RelevanceExample) -> float:
    if example.features is None:
        return -np.inf
    return np.inf if any(example.is_named) else model.compute_scores(example.features).max()


def write_model(examples: list[RelevanceExample]) -> None:
    model = train_network(examples)._replace(thresholds=calibrate_thresholds(examples))
    lines = (
        f"{json.dumps(name)}: {json.dumps(values.astype(float).round(4).tolist())}"
        for name, values in model._asdict().items()
    )
    classifier.MODEL_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Thresholds for {LIBRARY_SIZES} skills: {model.thresholds.round(2)}")


def main(data_directory: Path) -> None:
    skills = load_records(data_directory / "skills.jsonl.gz")
    classifier.VOCABULARY_PATH.write_bytes(build_vocabulary(skills).tobytes())
    write_model(collect_examples(skills, load_cases(data_directory, "dev")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
