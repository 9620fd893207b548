"""The shadow report. Building it changes nothing that agents see."""
