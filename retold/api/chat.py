"""`POST /v1/chat`, as one reply or as server-sent events."""

from fastapi import APIRouter

router = APIRouter()
